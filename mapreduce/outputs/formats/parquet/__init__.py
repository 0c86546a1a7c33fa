"""Parquet output, and the Arrow stream of a `Result`, which shares its types."""
