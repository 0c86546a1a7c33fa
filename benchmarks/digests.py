"""Digests of an output, a file or a folder of parts, that differ when the answers do."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow.parquet
import xxhash

Digest = Callable[[Path], str]


def exact(output: Path) -> str:
    """The very bytes."""
    return _hash(_read(output, lambda file: iter(lambda: file.read(1 << 20), b"")))


def any_order(output: Path) -> str:
    """The lines in any order. The product escapes backslashes in TSV, and its peers do not."""
    return _sum(line.replace(b"\\", b"") for line in _read(output, iter))


def tabs_in_keys(output: Path) -> str:
    """The same, for keys with tabs, which `mr.count` escapes and word count does not."""
    return _sum(line.replace(b"\\t", b"\t").replace(b"\\", b"") for line in _read(output, iter))


def floats(output: Path) -> str:
    """Keys and their floats in any order, to six digits: the order of a sum moves its last bits."""
    rows = (line.split() for line in _read(output, iter))
    return _hash(sorted(b" ".join([key, *map(_rounded, rest)]) + b"\n" for key, *rest in rows))


def _rounded(number: bytes) -> bytes:
    # An irrational factor keeps short decimals off the boundaries between roundings.
    return b"%.6g" % (float(number) * math.pi)


def documents(output: Path) -> str:
    """The ids and texts in any order, from Parquet or zstd JSONL files at any depth."""
    parts = (path for path in output.rglob("[!._]*") if path.is_file())
    # datatrove leaves out an id of 0.
    rows = (f"{row.get('id', 0)} {row['text']}" for part in parts for row in _rows(part))
    return _hash(sorted(hashlib.sha256(row.encode()).digest() for row in rows))


def _rows(part: Path) -> Iterator[dict[str, Any]]:
    if part.suffix == ".parquet":
        yield from pyarrow.parquet.read_table(part).to_pylist()
    else:
        with zstd.open(part) as lines:
            yield from map(json.loads, lines)


def _read(output: Path, pieces: Callable[[BinaryIO], Iterable[bytes]]) -> Iterator[bytes]:
    for part in sorted(output.glob("[!._]*")) if output.is_dir() else [output]:
        with part.open("rb") as file:
            yield from pieces(file)


def _hash(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:16]


def _sum(lines: Iterable[bytes]) -> str:
    return f"{sum(map(xxhash.xxh3_64_intdigest, lines)):x}"
