"""Writes inputs in each format, and reads back outputs of each shape."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Callable
from compression import zstd
from pathlib import Path

lazy import pyarrow
lazy import pyarrow.parquet

from checks.watching import expect, read_output

Lines = list[str]


def _text(lines: Lines) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _csv(lines: Lines) -> bytes:
    rows = [("text", "other"), *((line, 'two\n"lines"') for line in lines)]
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def _parquet(lines: Lines) -> bytes:
    pyarrow.parquet.write_table(pyarrow.table({"text": lines}), file := io.BytesIO(), 37)
    return file.getvalue()


def _members(lines: Lines) -> dict[str, bytes]:
    return {
        f"{start:04}.txt": _text(lines[start : start + 40]) for start in range(0, len(lines), 40)
    }


def _tar(lines: Lines) -> bytes:
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in _members(lines).items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def _zip(lines: Lines) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in _members(lines).items():
            archive.writestr(name, data)
    return file.getvalue()


INPUTS: dict[str, Callable[[Lines], bytes]] = {
    "txt": _text,
    "txt.gz": lambda lines: gzip.compress(_text(lines)),
    "txt.zst": lambda lines: b"".join(map(zstd.compress, _members(lines).values())),
    "csv": _csv,
    "csv.gz": lambda lines: gzip.compress(_csv(lines)),
    "jsonl": lambda lines: _text([json.dumps({"text": line}) for line in lines]),
    "parquet": _parquet,
    "tar": _tar,
    "tar.gz": lambda lines: gzip.compress(_tar(lines)),
    "zip": _zip,
}
_HEADER = {"header": ["key", "value"]}
OUTPUTS: list[dict[str, object]] = [
    {"output": "file.tsv"},
    {"output": "file.jsonl.gz"},
    {"output": "file.csv", **_HEADER},
    {"output": "file.parquet", **_HEADER},
    {"output": "parts.tsv/", "part_size": 2000},
    {"output": "parts.parquet/", **_HEADER},
    {"output": "partitions.jsonl/", "partition_by": "key", **_HEADER},
]


def rows_of(output: Path) -> dict[str, list[object]]:
    """Return each partition's rows. Where one part ends and the next begins is left open."""
    expect(output.is_file() or (output / "_SUCCESS").exists(), f"{output.name} is unfinished")
    rows = defaultdict[str, list[object]](list)
    for file in sorted(output.rglob("part-*")) if output.is_dir() else [output]:
        partition = str(file.relative_to(output).parent)
        if file.suffix == ".parquet":
            rows[partition] += pyarrow.parquet.ParquetFile(file).read().to_pylist()
        else:
            rows[partition] += (read_output(file) or b"").splitlines()
    return rows
