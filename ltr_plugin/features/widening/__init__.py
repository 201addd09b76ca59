"""Widening a first pass: the sources that an index offers, and the share of the window that each gets."""
