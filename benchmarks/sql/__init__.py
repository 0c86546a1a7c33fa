"""Word count in the query engines: `python -m benchmarks.sql.ENGINE QUERY INPUT OUTPUT`.

The engines share the names of their queries, and write the very bytes that `mr wordcount` does.
A name that starts with `top-` keeps only the `TOP` commonest.
"""

TOP = 1000
