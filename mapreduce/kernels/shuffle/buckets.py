"""A collector that orders records by a hash of their keys, and sorts nothing.

Each record goes straight to the open block of its bucket. A spill writes the blocks as they lie,
bucket after bucket, so that in a run no block has records of two buckets.
"""

from collections.abc import Callable

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mapreduce.kernels.c_types import PADDING, Done, Ptr, Size, prefetch, u64
from cython.cimports.mapreduce.kernels.combine.table import GOLDEN
from cython.cimports.mapreduce.kernels.memory import Arena, start_of
from cython.cimports.mapreduce.kernels.records import (
    LONG_HEADER,
    Record,
    RecordPtr,
    Sink,
    read_record,
    write_record,
)

from mapreduce.errors import TooLarge

BUCKETS = declare(cython.const[Size], 256)
SKEW = declare(cython.const[Size], 64)  # blocks of an even size would share the same cache sets


@final
@cclass
class BucketCollector(Sink):
    """When full, it calls `spill(blocks)`. The records of a bucket keep their order."""

    arena: Arena
    spill: Callable[[list[memoryview]], object]
    capacity: Size
    load: Size
    limit: Size
    block_size: Size
    size: Size  # of the blocks that have been opened
    spilled: Size
    at: Ptr[256]  # where each bucket's next record goes
    end: Ptr[256]
    start: Ptr[256]
    closed: list[list[memoryview]]

    def __init__(
        self,
        capacity: Size,
        load: Size,
        limit: Size,
        block_size: Size,
        spill: Callable[[list[memoryview]], object],
    ) -> None:
        """The sizes are those of a `Collector`."""
        self.capacity = max(capacity, limit + LONG_HEADER + PADDING)
        self.arena, self.load, self.limit = Arena(self.capacity), min(load, capacity), limit
        self.block_size, self.spill = min(block_size, capacity // (2 * BUCKETS)), spill
        self.closed = [[] for _ in range(BUCKETS)]

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        bucket: Size = _bucket_of(record.key, record.key_size)
        size: Size = record.key_size + record.value_size
        if size + LONG_HEADER + PADDING > self.end[bucket] - self.at[bucket]:
            self._open_block(bucket, size)
        prefetch(self.at[bucket] + 128)
        self.at[bucket] += write_record(self.at[bucket], record)

    @cfunc
    @exceptval(-1)
    def _open_block(self, bucket: Size, size: Size) -> Done:
        if size > self.limit:
            raise TooLarge(size)
        size = max(size + LONG_HEADER + PADDING, self.block_size + SKEW)
        least: Size = min(2 * BUCKETS * self.block_size, self.capacity)
        if self.size + size > min(max(self.load, least), self.capacity):
            self.flush()
        self._close_block(bucket)
        self.start[bucket] = self.at[bucket] = self.arena.data + self.size
        self.end[bucket] = self.at[bucket] + size
        self.size += size

    @cfunc
    @exceptval(-1)
    def _close_block(self, bucket: Size) -> Done:
        if self.at[bucket]:
            memset(self.at[bucket], 0, PADDING)
            first: Size = self.start[bucket] - self.arena.data
            after: Size = self.at[bucket] - self.arena.data + PADDING
            self.closed[bucket].append(memoryview(self.arena.pages)[first:after])
            self.at[bucket] = self.end[bucket] = NULL

    def flush(self) -> None:
        bucket: Size
        if self.size:
            for bucket in range(BUCKETS):
                self._close_block(bucket)
            self.spill([block for blocks in self.closed for block in blocks])
            self.closed = [[] for _ in range(BUCKETS)]
            self.spilled += self.size
            self.load, self.size = max(self.load, self.spilled // 16), 0


def bucket_of(block: memoryview) -> bytes:
    """Return the bucket of a block's records, as a key for an index or a bound."""
    first: Record
    read_record(start_of(block), address(first))
    return bytes([_bucket_of(first.key, first.key_size)])


@cfunc
@inline
@exceptval(check=False)
def _bucket_of(key: Ptr, size: Size) -> Size:
    """Hash four stretches of a key, the same in every process. A bad spread costs only time."""
    last: Size = max(size - 8, 0)
    shift: Size = 8 * (8 - min(size, 8)) & 63
    hashed: u64 = (_load(key) << shift) * cast(u64, size > 0)
    hashed = (hashed ^ hashed >> 32) * GOLDEN + (_load(key + last) << shift) * (size > 0)
    if size > 16:
        hashed = (hashed ^ hashed >> 32) * GOLDEN + _load(key + last // 3)
        hashed = (hashed ^ hashed >> 32) * GOLDEN + _load(key + last - last // 3)
    return (hashed ^ hashed >> 32) * GOLDEN >> 56


@cfunc
@inline
@exceptval(check=False)
def _load(at: Ptr) -> u64:
    word: u64 = 0
    memcpy(address(word), at, 8)
    return word
