"""Combining the values of equal keys."""
