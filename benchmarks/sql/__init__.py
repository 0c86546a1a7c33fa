"""Word count in the query engines: `python -m benchmarks.sql.ENGINE QUERY INPUT OUTPUT`.

The engines share the names of their queries, and write the very bytes that `mr wordcount` does.
"""

PATTERN = r"\p{L}+"
TOP = 1000
