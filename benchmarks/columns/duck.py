"""The jobs in DuckDB."""

import sys

import duckdb

from benchmarks.columns import KEYS

_READINGS = "delim = ';', header = false, columns = {station: 'VARCHAR', temp: 'DOUBLE'}"
_PURCHASES = """header = true,
    columns = {user: 'VARCHAR', country: 'VARCHAR', day: 'BIGINT', amount: 'BIGINT'}"""


def main(job: str, source: str, output: str, memory: str | None = None) -> None:
    duckdb.execute("SET preserve_insertion_order = false")
    if memory is not None:
        duckdb.execute(f"SET memory_limit = '{memory}iB'")
    if job in KEYS:
        selected, options = f"{', '.join(KEYS[job])}, max(amount)", _PURCHASES
    else:
        selected, options = "station, min(temp), avg(temp), max(temp)", _READINGS
    table = f"read_csv('{source}', auto_detect = false, {options})"
    if source.endswith(".parquet"):
        table = f"read_parquet('{source}')"
    duckdb.execute(f"""
        COPY (SELECT {selected} FROM {table} GROUP BY ALL)
        TO '{output}' (FORMAT csv, DELIMITER '\t', HEADER false)
    """)


if __name__ == "__main__":
    main(*sys.argv[1:])
