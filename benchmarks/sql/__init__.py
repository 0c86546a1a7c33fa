"""Word count in the query engines: `python -m benchmarks.sql.ENGINE QUERY INPUT OUTPUT`.

Each engine has the same named queries, and writes the very bytes that `mr wordcount` does.
"""

PATTERN = r"\p{L}+"
TOP = 1000
