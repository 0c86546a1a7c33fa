"""The collector: gathers records in one arena, and hands them over sorted whenever it is full.

| records, in order of arrival ... | entries | spare entries for the sort |
"""

from collections.abc import Callable

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final
from cython.cimports.mapreduce.kernels.machine import PADDING, Done, Ptr, Size, prefetch
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.records import (
    LONG_HEADER,
    NO_RECORD,
    Record,
    RecordPtr,
    Sink,
    Stream,
    read_record,
    write_record,
)
from cython.cimports.mapreduce.kernels.sort import Entries, sort_entries

from mapreduce.errors import TooLarge

SORT_BYTES = declare(cython.const[Size], 32)  # two entries for each record


class Collector(Sink):
    """Calls `spill(records, size)` with each sorted load. Equal keys keep their order.

    Fresh memory is slow to come by, so loads start at `load` bytes of records, and grow only as it
    turns out that there would be many.
    """

    size: Size
    count: Size
    spilled: Size

    def __init__(
        self, capacity: Size, load: Size, limit: Size, spill: Callable[[Stream, int], object]
    ) -> None:
        self.arena = Arena(max(capacity, limit + SORT_BYTES) + LONG_HEADER + 2 * PADDING)
        self.capacity, self.load, self.limit, self.spill = capacity, load, limit, spill

    def add(self, record: RecordPtr) -> Done:
        size: Size = record.key_size + record.value_size
        if size > self.limit:
            raise TooLarge(size)
        needed: Size = self.size + size + (self.count + 1) * SORT_BYTES
        if needed > self.capacity or self.size > self.load:
            self.flush()
        self.size += write_record(self.arena.data + self.size, record)
        self.count += 1

    def flush(self) -> None:
        """Sort and spill whatever is held."""
        if self.count:
            self.spill(_Sorted(self.arena, self.size, self.count), self.size)
            self.spilled += self.size
            self.load = max(self.load, self.spilled // 8)
            self.size = self.count = 0


@final
@cclass
class _Sorted(Stream):
    arena: Arena
    entry: Entries
    end: Entries
    record: Record

    def __init__(self, arena: Arena, size: Size, count: Size) -> None:
        index: Size
        self.arena = arena
        self.entry = cast(Entries, arena.data + (size + 15) // 16 * 16)
        self.end = self.entry + count
        at: Ptr = arena.data
        for index in range(count):
            self.entry[index].record = at
            at = read_record(at, address(self.record))
            self.entry[index].prefix = self.record.prefix
        sort_entries(self.entry, self.end, count, 0)

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        if self.entry == self.end:
            return NULL
        if self.end - self.entry > 24:
            prefetch(self.entry[24].record)
            prefetch(self.entry[24].record + 24)
        read_record(self.entry.record, address(self.record))
        self.entry += 1
        return address(self.record)
