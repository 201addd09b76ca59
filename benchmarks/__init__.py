"""Timings and quality figures. docs/benchmarks.md has the method and the results."""
