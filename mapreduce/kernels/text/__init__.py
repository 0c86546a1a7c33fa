"""Scanning text for lines, words and n-grams."""
