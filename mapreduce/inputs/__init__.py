"""From what the user names to the records that a task reads.

source -> files -> segments (driver) | bytes -> windows -> batches of records (task)
"""
