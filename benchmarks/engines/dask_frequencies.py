"""Word count by Dask bag's `frequencies` on a running cluster: `ADDRESS INPUT OUTPUT`."""

import sys

from distributed import Client

from benchmarks.engines.dask_bag import read
from benchmarks.engines.jobs import tsv

_BLOCKS_PER_CORE = 4  # A block is held whole, and must fit in a worker's memory limit.


def main(address: str, source: str, output: str) -> None:
    with Client(address):  # type: ignore[no-untyped-call]
        counts = read(source, _BLOCKS_PER_CORE).map(str.split).flatten().frequencies().compute()
    counts.sort(key=lambda row: (-row[1], row[0]))
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{tsv(row)}\n" for row in counts)


if __name__ == "__main__":
    main(*sys.argv[1:])
