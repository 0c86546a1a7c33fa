"""Packs records into the blocks of a run, and reads them back."""

from collections.abc import Callable, Iterator

from cython import NULL, address, cast, cclass, cfunc, exceptval, final, inline
from cython.cimports.libc.string import memset
from cython.cimports.mapreduce.kernels.c_types import PADDING, Done, Flag, Ptr, Size, prefetch
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.records import (
    LONG_HEADER,
    NO_PREFIX,
    NO_RECORD,
    Record,
    RecordPtr,
    Sink,
    Stream,
    compare_keys,
    prefix_of,
    read_record,
    write_record,
)

from mapreduce.errors import Error

# Keys in an index, and so the bounds of key ranges, are cut to this length.
BOUND_BYTES = 512


@final
@cclass
class BlockWriter(Sink):
    """Calls `write(block, first_key)` with each block: whole records, then `PADDING` zeros."""

    block: Buffer
    block_size: Size
    write: Callable[[memoryview, bytes], None]

    def __init__(self, block_size: Size, write: Callable[[memoryview, bytes], None]) -> None:
        self.block, self.block_size, self.write = Buffer(), block_size, write

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        most: Size = LONG_HEADER + record.key_size + record.value_size
        if self.block.size + most + PADDING > self.block.capacity:
            self.block.reserve(most)
        self.block.size += write_record(self.block.data + self.block.size, record)
        if self.block.size >= self.block_size:
            self.flush()

    def flush(self) -> None:
        first: Record
        if self.block.size:
            memset(self.block.extend(PADDING), 0, PADDING)
            read_record(self.block.data, address(first))
            self.write(self.block.view(), first.key[: min(first.key_size, BOUND_BYTES)])
            self.block.size = 0


@final
@cclass
class BlockReader(Stream):
    """The records in sorted `blocks` with keys from `low` up to `high` (None: no end)."""

    blocks: Iterator[object]
    block: object
    previous: object  # keeps the bytes of the record before alive, as a stream must
    at: Ptr
    end: Ptr
    record: Record
    low: Record
    high: Record
    bounds: tuple[bytes, bytes]
    seeking: Flag

    def __init__(self, blocks: Iterator[object], low: bytes, high: bytes | None) -> None:
        self.blocks, self.seeking = blocks, len(low) > 0
        self.bounds = low + bytes(PADDING), (high or b"") + bytes(PADDING)
        _set_bound(address(self.low), self.bounds[0])
        _set_bound(address(self.high), self.bounds[1])
        if high is None:
            self.high.prefix = NO_PREFIX

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        record: RecordPtr = address(self.record)
        while self.at < self.end or self._load_block():
            prefetch(self.at + 256)  # a merge has more streams than the CPU can follow
            self.at = read_record(self.at, record)
            if self.at > self.end:
                raise Error("a record in scratch runs past the end of its block")
            if self.seeking and _is_below(record, address(self.low)):
                continue
            self.seeking = False
            if _is_below(record, address(self.high)):
                return record
            self.blocks, self.at = iter(()), self.end
        return NULL

    @cfunc
    @exceptval(-1)
    def _load_block(self) -> Flag:
        block = next(self.blocks, None)
        if block is None:
            return False
        self.previous, self.block = self.block, block
        self.at = start_of(block)
        self.end = self.at + cast(Size, len(block)) - PADDING  # type: ignore[arg-type]
        return True


@cfunc
def _set_bound(bound: RecordPtr, padded: bytes) -> Done:
    bound.key, bound.key_size = padded, len(padded) - PADDING
    bound.prefix = prefix_of(bound.key, bound.key_size)


@cfunc
@inline
def _is_below(record: RecordPtr, bound: RecordPtr) -> Flag:
    if record.prefix != bound.prefix:
        return record.prefix < bound.prefix
    return compare_keys(record, bound) < 0
