"""Intermediate data: checksummed blocks, sorted runs of them, and key ranges across runs."""
