"""The jobs by hand, on a `multiprocessing.Pool` with a share of each file for each core.

All is held in memory, and nothing is retried.
"""

import gc
import io
import multiprocessing
import os
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.engines.jobs import Job, tsv
from benchmarks.machine import CORES

_BLOCK_BYTES = 1 << 20


def wordcount(source: str, output: str) -> None:
    total, *rest = _on_each_core(_count, source)
    for counts in rest:
        total.update(counts)
    _write(Path(output), (f"{word}\t{count}" for word, count in total.most_common()))


def sort(source: str, output: str) -> None:
    # Python's sort finds the sorted shares, and only merges them.
    _write(Path(output), sorted(chain.from_iterable(_on_each_core(_sort, source))))


def run(job: Job, inputs: Sequence[str], output: str) -> None:
    """Shuffle by hash through pickle files. Forks agree on the hashes of strings."""
    Path(output).mkdir()
    _on_each_core(_map, job, inputs, Path(output))
    _on_each_core(_reduce, job, Path(output))


def _on_each_core(task: Callable[..., Any], *arguments: object) -> list[Any]:
    gc.disable()  # It would search the growing tables again and again.
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        return pool.starmap(task, [(*arguments, share) for share in range(CORES)], chunksize=1)


def _count(source: str, share: int) -> Counter[str]:
    return Counter(chain.from_iterable(map(str.split, _blocks(source, share))))


def _sort(source: str, share: int) -> list[str]:
    return sorted(_lines(source, share))


def _map(job: Job, inputs: Sequence[str], folder: Path, share: int) -> None:
    partitions: list[list[Any]] = [[] for _ in range(CORES)]
    for source, mapper in zip(inputs, job.mappers, strict=True):
        for pair in chain.from_iterable(map(mapper, _lines(source, share))):
            partitions[hash(pair[0]) % CORES].append(pair)
    for number, pairs in enumerate(partitions):
        with (folder / f"_{number}-{share}").open("wb") as file:
            pickler = pickle.Pickler(file)
            pickler.fast = True  # The pairs have no cycles, so it need not remember each object.
            pickler.dump(pairs)


def _reduce(job: Job, folder: Path, number: int) -> None:
    groups = defaultdict(list)
    for path in folder.glob(f"_{number}-*"):
        for key, value in pickle.loads(path.read_bytes()):
            groups[key].append(value)
        path.unlink()
    records = chain.from_iterable(map(job.reducer, groups, groups.values(), strict=True))
    _write(folder / f"part-{number}", map(tsv, records))


def _write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def _lines(path: str, share: int) -> Iterator[str]:
    blocks = _blocks(path, share)
    return chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)


def _blocks(path: str, share: int) -> Iterator[str]:
    """Yield a share of a file, in blocks of whole lines."""
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        start, end = (_line_start(file, size * cut // CORES) for cut in (share, share + 1))
        file.seek(start)
        while (left := end - file.tell()) > 0:
            yield (file.read(min(_BLOCK_BYTES, left - 1)) + file.readline()).decode()


def _line_start(file: io.BufferedReader, offset: int) -> int:
    file.seek(offset)
    return offset and offset + len(file.readline())
