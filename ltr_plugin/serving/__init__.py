"""Putting a model in a cluster, checking it there, and searching with it."""
