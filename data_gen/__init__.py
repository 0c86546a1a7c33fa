"""Reproducible inputs for the examples, tests and benchmarks: `python -m data_gen --help`."""
