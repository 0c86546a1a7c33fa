"""The jobs in Polars, on its streaming engine. It takes no limit on memory."""

import sys

import polars as pl

from benchmarks.columns import KEYS


def main(job: str, source: str, output: str) -> None:
    if job in KEYS:
        scan = pl.scan_parquet if source.endswith(".parquet") else pl.scan_csv
        groups = scan(source).group_by(KEYS[job]).agg(pl.max("amount"))
    else:
        schema = {"station": pl.String, "temp": pl.Float64}
        readings = pl.scan_csv(source, separator=";", has_header=False, schema=schema)
        groups = readings.group_by("station").agg(
            least=pl.min("temp"), mean=pl.mean("temp"), greatest=pl.max("temp")
        )
    groups.sink_csv(output, separator="\t", include_header=False, maintain_order=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
