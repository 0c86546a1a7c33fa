"""Sorting, storing and merging runs."""
