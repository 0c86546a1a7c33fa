"""The collector: gathers records in one arena, and hands them over sorted whenever it is full.

| records, in order of arrival ... | entries | spare entries for the sort |
"""

from collections.abc import Callable

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final
from cython.cimports.mapreduce.kernels.c_types import PADDING, Done, Flag, Ptr, Size, prefetch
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
from cython.cimports.mapreduce.kernels.shuffle.sort import Entries, break_ties, sort_prefixes

from mapreduce.errors import TooLarge

SORT_BYTES = declare(cython.const[Size], 32)  # two entries for each record
LOOKAHEAD = declare(cython.const[Size], 20)  # entries whose ties are broken at a time


class Collector(Sink):
    """The sort buffer, as Hadoop's map output buffer: when full, it calls `spill(records, size)`.

    The records come sorted, and equal keys keep their order. Fresh memory is slow to touch, so
    it first spills at `load` bytes, and grows only once it turns out that spills would be many.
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
    """A collector's records in key order. Ties between prefixes are broken as it is read."""

    arena: Arena
    entry: Entries
    settled: Entries  # past here, entries are only in the order of their prefixes
    end: Entries
    reach: Size  # how much of a record to fetch ahead
    record: Record

    def __init__(self, arena: Arena, size: Size, count: Size) -> None:
        index: Size
        self.arena, self.reach = arena, min(max(size // count, 32), 128)
        self.entry = self.settled = cast(Entries, arena.data + (size + 15) // 16 * 16)
        self.end = self.entry + count
        at: Ptr = arena.data
        for index in range(count):
            prefetch(at + 1024)
            self.entry[index].record = at
            at = read_record(at, address(self.record))
            self.entry[index].prefix = self.record.prefix
        sort_prefixes(self.entry, self.end, count)

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        if self.entry == self.settled and not self._settle():
            return NULL
        if self.end - self.entry > 2 * LOOKAHEAD:
            prefetch(self.entry[2 * LOOKAHEAD].record)
            prefetch(self.entry[2 * LOOKAHEAD].record + self.reach // 2)
            prefetch(self.entry[2 * LOOKAHEAD].record + self.reach)
        read_record(self.entry.record, address(self.record))
        self.entry += 1
        return address(self.record)

    @cfunc
    @exceptval(-1)
    def _settle(self) -> Flag:
        """Break the ties just ahead, whose records are being fetched anyway. Say if not done."""
        self.settled += min(LOOKAHEAD, self.end - self.entry)
        while self.settled < self.end and self.settled.prefix == (self.settled - 1).prefix:
            self.settled += 1
        break_ties(self.entry, self.end, self.settled - self.entry, 0)
        return self.settled > self.entry
