"""What a job writes, and where. Nothing is at the output's name until all of it is."""

FORMATS = ("tsv", "csv", "jsonl", "parquet", "xlsx", "bin")
