"""The floor: a job's mappers alone, on every core, their pairs thrown away."""

import io
import multiprocessing
import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

from benchmarks.engines.jobs import Job, Mapper
from benchmarks.machine import CORES

_BLOCK_BYTES = 1 << 20


def run(job: Job, inputs: Sequence[str], _output: str) -> None:
    sources = zip(inputs, job.mappers, strict=True)
    tasks = [(path, mapper, share) for path, mapper in sources for share in range(CORES)]
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.starmap(_discard, tasks, chunksize=1)


def _discard(path: str, mapper: Mapper, share: int) -> None:
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        start, end = (_line_start(file, size * cut // CORES) for cut in (share, share + 1))
        file.seek(start)
        deque(chain.from_iterable(map(mapper, chain.from_iterable(_blocks(file, end)))), maxlen=0)


def _line_start(file: io.BufferedReader, offset: int) -> int:
    file.seek(offset)
    return offset and offset + len(file.readline())


def _blocks(file: io.BufferedReader, end: int) -> Iterator[list[str]]:
    while (left := end - file.tell()) > 0:
        block = file.read(min(_BLOCK_BYTES, left - 1)) + file.readline()
        yield block.decode().removesuffix("\n").split("\n")
