"""The jobs in ClickHouse, embedded by chdb."""

import sys

import chdb

from benchmarks.columns import KEYS

_PURCHASES = "'user String, country String, day Int64, amount Int64'"


def main(job: str, source: str, output: str, memory: str | None = None) -> None:
    if job in KEYS:
        keys, values, delimiter = ", ".join(KEYS[job]), "max(amount)", ","
        layout = f"{'Parquet' if source.endswith('.parquet') else 'CSVWithNames'}, {_PURCHASES}"
    else:
        keys, values, delimiter = "station", "min(temp), avg(temp), max(temp)", ";"
        layout = "CSV, 'station String, temp Float64'"
    settings = f"format_csv_delimiter = '{delimiter}'"
    if memory is not None:  # its manual advises spilling at half of the memory
        settings += f", max_bytes_before_external_group_by = {int(memory.removesuffix('M')) << 19}"
    chdb.query(f"""
        INSERT INTO FUNCTION file('{output}', TSVRaw)
        SELECT {keys}, {values} FROM file('{source}', {layout}) GROUP BY {keys} SETTINGS {settings}
    """)


if __name__ == "__main__":
    main(*sys.argv[1:])
