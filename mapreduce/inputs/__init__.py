"""From what the user names to the records that a task reads.

source -> files -> segments (driver) | bytes -> windows -> batches of records (task)
"""

# Here, so that the command line can list them without importing any reader.
INPUT_FORMATS = ("text", "files", "jsonl", "csv", "parquet")
