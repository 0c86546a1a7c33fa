"""Runs that are in the order of their keys' buckets. Their indexes and bounds name buckets."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile, groupby, takewhile
from operator import itemgetter

from mapreduce.kernels.shuffle.buckets import bucket_of
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Indexer, Run

_bucket = itemgetter(0)


def write_blocks(blocks: Iterable[memoryview], file: BlockFile) -> list[Run]:
    indexer = Indexer(file)
    for block in blocks:
        indexer.add(block, bucket_of(block))
    return indexer.finish()


def buckets_in(
    keys: KeyRange, budget: Budget, advance: Callable[[int], None]
) -> Iterator[Iterator[memoryview]]:
    """Yield the blocks of each bucket, in the order of their runs."""
    runs = [_within(blocks, keys) for blocks in keys.blocks(budget, advance)]
    for _, blocks in groupby(heapq.merge(*runs, key=_bucket), _bucket):
        yield (block for _, block in blocks)


def _within(blocks: Iterator[memoryview], keys: KeyRange) -> Iterator[tuple[bytes, memoryview]]:
    named = ((bucket_of(block), block) for block in blocks)
    rest = dropwhile(lambda one: one[0] < keys.low, named)
    return takewhile(lambda one: keys.high is None or one[0] < keys.high, rest)
