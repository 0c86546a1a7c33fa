"""Finds the groups that take up the most of a sorted stream, for the report."""

from heapq import heappush, heappushpop

import cython
from cython import cclass, cfunc, declare, exceptval, final
from cython.cimports.libc.string import memcmp
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Size
from cython.cimports.mapreduce.kernels.codec.keys import key_size
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import NO_RECORD, RecordPtr, Stream

KEPT = declare(cython.const[Size], 10)
LONGEST_KEY = declare(cython.const[Size], 4096)  # task results must stay small


@final
@cclass
class LargestGroups(Stream):
    """Passes `stream` on. Keys that have sort suffixes are grouped without them."""

    stream: Stream
    has_suffixes: Flag
    key: Buffer
    size: Size
    records: Size
    floor: Size
    groups = declare(list, visibility="readonly")  # a heap of (bytes, records, key)

    def __init__(self, stream: Stream, has_suffixes: Flag) -> None:
        self.stream, self.has_suffixes = stream, has_suffixes
        self.key, self.groups = Buffer(), []

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        record: RecordPtr = self.stream.next()
        if not record:
            self._end_group()
            return record
        size: Size = key_size(record.key, record.key_size) if self.has_suffixes else record.key_size
        if size != self.key.size or memcmp(record.key, self.key.data, size):
            self._end_group()
            self.key.append(record.key, size)
        self.size += record.key_size + record.value_size
        self.records += not self.has_suffixes or size < record.key_size
        return record

    @cfunc
    @exceptval(-1)
    def _end_group(self) -> Done:
        if self.size > self.floor and self.key.size <= LONGEST_KEY:
            group = self.size, self.records, self.key.data[: self.key.size]
            if len(self.groups) < KEPT:
                heappush(self.groups, group)
            else:
                heappushpop(self.groups, group)
                self.floor = self.groups[0][0]
        self.key.size = self.size = self.records = 0
