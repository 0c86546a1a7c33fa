"""Parquet, read by pyarrow within the budget."""
