"""Makes the tables, from a fixed seed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

STATIONS = 413
_CHUNK_ROWS = 1_000_000


def _names(rng: np.random.Generator, count: int, shortest: int, longest: int) -> pa.Array:
    letters, names = list("abcdefghijklmnopqrstuvwxyzé"), set()
    while len(names) < count:
        names.add("".join(rng.choice(letters, rng.integers(shortest, longest + 1))).title())
    return pa.array(sorted(names))


def _sizes(rows: int) -> Iterator[int]:
    return (min(_CHUNK_ROWS, rows - start) for start in range(0, rows, _CHUNK_ROWS))


def _write_csv(chunks: Iterator[pa.Table], path: Path, delimiter: str) -> None:
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="none"
    )
    with path.open("ab") as file:
        for chunk in chunks:
            pyarrow.csv.write_csv(chunk, file, options)


def write_stations(path: Path, rows: int) -> None:
    """Lines of `station;temp`, as in the One Billion Row Challenge."""
    rng = np.random.default_rng(0)
    names, means = _names(rng, STATIONS, 3, 13), rng.uniform(-100, 300, STATIONS)
    temps = pa.array([f"{tenths / 10:.1f}" for tenths in range(-999, 1000)])

    def chunk(size: int) -> pa.Table:
        places = rng.integers(STATIONS, size=size)
        tenths = rng.normal(means[places], 100).astype(int).clip(-999, 999)
        return pa.table({"station": names.take(places), "temp": temps.take(tenths + 999)})

    path.write_text("")
    _write_csv(map(chunk, _sizes(rows)), path, ";")


def write_purchases(path: Path, rows: int, users: int) -> None:
    """CSV of `user,country,day,amount`, in which every user appears."""
    rng = np.random.default_rng(0)
    countries, order = _names(rng, 200, 4, 10), rng.permutation(rows) % users

    def chunk(start: int) -> pa.Table:
        numbers = pa.array(order[start : start + _CHUNK_ROWS]).cast(pa.string())
        size = len(numbers)
        return pa.table(
            {
                "user": pc.binary_join_element_wise("user", numbers, ""),
                "country": countries.take(rng.integers(len(countries), size=size)),
                "day": rng.integers(1, 366, size),
                "amount": rng.integers(100_000, size=size),
            }
        )

    path.write_text("user,country,day,amount\n")
    _write_csv(map(chunk, range(0, rows, _CHUNK_ROWS)), path, ",")


def write_parquet(path: Path, source: str) -> None:
    table = pyarrow.csv.read_csv(path.with_name(source))
    pyarrow.parquet.write_table(table, path, row_group_size=_CHUNK_ROWS)
