"""The jobs on Dask bag, with a pool of processes that stays warm between jobs."""

import heapq
import multiprocessing
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from operator import add, itemgetter
from typing import Any

import dask
import dask.bag

from benchmarks.engines.jobs import Job, Mapper, Pairs, reduce_sorted, tsv
from benchmarks.machine import CORES

_KEY = itemgetter(0)


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn"))


def run(job: Job, inputs: Sequence[str], output: str) -> None:
    sources = zip(inputs, job.mappers, strict=True)
    bags = [read(path).map_partitions(_map, mapper) for path, mapper in sources]
    pairs = dask.bag.concat(bags)  # type: ignore[no-untyped-call]
    if job.reducer is None:
        records = pairs.foldby(_KEY, _add_value, 0, add, 0)
    else:  # Sorting and merging groups three times as fast as `groupby`, with either shuffle.
        merged = pairs.reduction(_sort, _merge, split_every=False, out_type=dask.bag.Bag)
        records = merged.map_partitions(reduce_sorted, job.reducer)
    with dask.config.set(scheduler="processes", pool=_pool()):
        records.map(tsv).to_textfiles(f"{output}/*", last_endline=True)


def read(path: str, blocks_per_core: int = 1) -> Any:
    """Return a bag of a file's lines, in few blocks: each one's result has to be merged."""
    size = os.path.getsize(path) // (CORES * blocks_per_core) + 1
    return dask.bag.read_text(os.path.abspath(path), blocksize=size)  # type: ignore[no-untyped-call]


def _map(lines: Iterable[str], mapper: Mapper) -> Iterator[tuple[Any, Any]]:
    for line in lines:
        yield from mapper(line.removesuffix("\n"))


def _add_value(total: int, pair: tuple[Any, int]) -> int:
    return total + pair[1]


def _sort(pairs: Pairs) -> Pairs:
    return sorted(pairs, key=_KEY)


def _merge(runs: Iterable[Pairs]) -> Pairs:
    return heapq.merge(*runs, key=_KEY)
