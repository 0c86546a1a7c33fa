"""The inputs by name, each made on first use and then kept."""

import json
import os
import random
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow
import pyarrow.csv
import pyarrow.parquet

from benchmarks import corpora, shell
from benchmarks.columns import tables
from mapreduce.resources.sizes import parse_size

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mapreduce-benchmarks"
_DOCUMENT_LINES = 40
_SHARDS = 16
_ROW_GROUP_DOCUMENTS = 10_000


@dataclass(frozen=True)
class Dataset:
    """`write(path)` makes the input, and finds those that it `needs` in the same folder."""

    write: Callable[[Path], object]
    needs: tuple[str, ...] = ()


def prepare(name: str, cache: Path) -> Path:
    """Return an input's path. It appears only when whole, so an interrupted run does no harm."""
    path, partial = cache / name, cache / f"{name}.partial"
    if not path.exists():
        for need in DATASETS[name].needs:
            prepare(need, cache)
        print(f"preparing {name}", file=sys.stderr)
        shutil.rmtree(partial, ignore_errors=True)
        DATASETS[name].write(partial)
        partial.rename(path)
    return path


def _command(command: str, *needs: str) -> Dataset:
    """A shell command makes the input, at `{}`."""
    return Dataset(lambda path: shell.make(command, path), needs)


def _generated(arguments: str) -> Dataset:
    return Dataset(lambda path: shell.generate(arguments, path))


def _debian(package: str, pattern: str) -> Dataset:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(corpora.texts(package, pattern, path.parent))

    return Dataset(write)


def _head(source: str, size: str) -> Dataset:
    """The source's first lines, up to a size."""
    return _command(f"head -c {size} {source} | sed '$d' > {{}}", source)


def _repeated(source: str, size: str) -> Dataset:
    """The source's lines, over and over, up to a size."""

    def write(path: Path) -> None:
        text = path.with_name(source).read_bytes()
        copies, rest = divmod(parse_size(size), len(text))
        with path.open("wb") as file:
            file.writelines([text] * copies + [text[: text.rfind(b"\n", 0, rest) + 1]])

    return Dataset(write, (source,))


def _documents(
    save: Callable[[pyarrow.Table, Path], object], source: str = "english-256M.txt"
) -> Dataset:
    """The English text as a table of `id` and `text`.

    A text has no line ends, since DuckDB's parallel CSV reader loses its place in quoted ones.
    """

    def write(path: Path) -> None:
        with path.with_name(source).open(encoding="utf-8") as lines:
            passages = iter(lambda: "".join(islice(lines, _DOCUMENT_LINES)), "")
            texts = [passage.replace("\n", " ") for passage in passages]
        save(pyarrow.table({"id": range(len(texts)), "text": texts}), path)

    return Dataset(write, (source,))


def _corpus(save: Callable[[pyarrow.Table, Path], object], source: str = "zipf.txt") -> Dataset:
    """Documents of many lengths, from text that never repeats. A tenth are copies of others."""

    def write(path: Path) -> None:
        rng, texts = random.Random(0), []
        with path.with_name(source).open(encoding="utf-8") as lines:
            while passage := "".join(islice(lines, rng.randrange(1, 2 * _DOCUMENT_LINES))):
                texts.append(passage)
        texts += rng.choices(texts, k=len(texts) // 9)
        rng.shuffle(texts)
        save(pyarrow.table({"id": range(len(texts)), "text": texts}), path)

    return Dataset(write, (source,))


def _save_shards(table: pyarrow.Table, folder: Path) -> None:
    folder.mkdir()
    for number, shard in enumerate(table.to_batches(len(table) // _SHARDS + 1)):
        with pyarrow.output_stream(folder / f"{number:02}.jsonl.zst", compression="zstd") as file:
            file.write("".join(f"{json.dumps(row)}\n" for row in shard.to_pylist()).encode())


def _save_parquet_shards(table: pyarrow.Table, folder: Path) -> None:
    folder.mkdir()
    for number, shard in enumerate(table.to_batches(len(table) // _SHARDS + 1)):
        path = folder / f"{number:02}.parquet"
        pyarrow.parquet.write_table(pyarrow.table(shard), path, compression="zstd")


def _save_parquet(table: pyarrow.Table, path: Path) -> None:
    pyarrow.parquet.write_table(table, path, row_group_size=_ROW_GROUP_DOCUMENTS)


DATASETS = {
    "gcide.txt": _debian("dict-gcide", "*.dict.dz"),
    "linux.txt": _debian("linux-source-6.1", "*/linux-source-6.1.tar.xz"),
    "linux-100M.txt": _head("linux.txt", "100M"),
    "linux-32M.txt": _head("linux.txt", "32M"),
    "english.txt": _repeated("gcide.txt", "1G"),
    "english-256M.txt": _repeated("gcide.txt", "256M"),
    "english-1M.txt": _head("gcide.txt", "1M"),
    "few.txt": _generated("few --size 1G"),
    "unique.txt": _generated("unique --size 520000000"),
    "zipf.txt": _generated("zipf --size 351000000 --vocabulary 1000000"),
    "urls.txt": _generated("urls --size 256M --vocabulary 5000000 --skew 0.8"),
    "access.log": _generated("log --size 256M"),
    "events.tsv": _generated("events --size 100M --vocabulary 500000 --skew 0"),
    "users.tsv": _generated("users --size 10M"),
    "orders.tsv": _generated("orders --size 90M --vocabulary 400000 --skew 0"),
    "records.txt": _generated("sort --size 256M"),
    "graph.txt": _generated("graph --size 17M"),
    "english.txt.gz": _command("gzip < english-256M.txt > {}", "english-256M.txt"),
    "shards": _documents(_save_shards),
    "corpus": _corpus(_save_shards),
    "corpus-parquet": _corpus(_save_parquet_shards),
    "documents.csv": _documents(pyarrow.csv.write_csv),
    "documents.parquet": _documents(_save_parquet),
    "stations.txt": Dataset(lambda path: tables.write_stations(path, 30_000_000)),
    "purchases.csv": Dataset(lambda path: tables.write_purchases(path, 20_000_000, 500_000)),
    "purchases-10M.csv": Dataset(lambda path: tables.write_purchases(path, 20_000_000, 10**7)),
    "purchases.parquet": Dataset(
        lambda path: tables.write_parquet(path, "purchases.csv"), ("purchases.csv",)
    ),
}
