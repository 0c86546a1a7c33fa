"""Picks and orders counts: the least count, the top few, and the order by count."""

from heapq import heappop, heappush

import cython
from cython import NULL, address, cast, cclass, cfunc, exceptval, final, inline
from cython.cimports.mapreduce.kernels.c_types import Done, Ptr, Size, i64, swap_bytes, u64
from cython.cimports.mapreduce.kernels.codec.values import INT32, read_count
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import (
    LONG_HEADER,
    NO_RECORD,
    PREFIX_BYTES,
    Record,
    RecordPtr,
    Sink,
    Stream,
    read_record,
    write_record,
)


@cfunc
@inline
def _count_of(record: RecordPtr) -> i64:
    return record.value[0] if record.value[0] < INT32 else read_count(record.value)


@final
@cclass
class Frequent(Stream):
    """The counts above `floor`, and the first `ties` of those equal to it."""

    stream: Stream
    floor: i64
    ties: i64

    def __init__(self, stream: Stream, floor: i64, ties: i64) -> None:
        self.stream, self.floor, self.ties = stream, floor, ties

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        record: RecordPtr = self.stream.next()
        while record and _count_of(record) <= self.floor:
            if self.ties and _count_of(record) == self.floor:
                self.ties -= 1
                break
            record = self.stream.next()
        return record


@final
@cclass
class Shortlist(Sink):
    """Passes on each count that is among the `top` so far; earlier keys win ties."""

    sink: Sink
    free: Size  # places in the top that are not yet taken
    floor: i64
    lowest: list[int]  # a heap of the counts in `best`
    best = cython.declare(dict, visibility="readonly")  # how often each count is in the top

    def __init__(self, sink: Sink, top: Size) -> None:
        self.sink, self.free, self.lowest, self.best = sink, top, [], {}

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        if _count_of(record) > self.floor:
            self.sink.add(record)
            self._admit(_count_of(record))

    @cfunc
    @exceptval(-1)
    def _admit(self, count: int) -> Done:
        if count not in self.best:
            heappush(self.lowest, count)
        self.best[count] = self.best.get(count, 0) + 1
        if self.free:
            self.free -= 1
        elif self.best[self.lowest[0]] == 1:
            del self.best[heappop(self.lowest)]
        else:
            self.best[self.lowest[0]] -= 1
        if not self.free:
            self.floor = self.lowest[0]


@final
@cclass
class Ranker(Sink):
    """Orders counts that arrive in key order, without comparing keys again.

    Most keys are rare, and a count of N goes straight to `rare[N - 1]`. The others go to `common`,
    a collector, each wrapped in a record whose key is the count, inverted to sort downwards.
    """

    rare: list[Sink]
    common: Sink
    wrapped: Buffer

    def __init__(self, rare: list[Sink], common: Sink) -> None:
        self.rare, self.common, self.wrapped = rare, common, Buffer()

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        key: u64[2]
        wrapper: Record
        count: i64 = _count_of(record)
        if count <= len(self.rare):
            return cast(Sink, self.rare[count - 1]).add(record)
        key[0] = swap_bytes(~count << 8)
        wrapper.key, wrapper.key_size = cast(Ptr, address(key[0])), PREFIX_BYTES
        self.wrapped.size = 0
        wrapper.value = self.wrapped.extend(LONG_HEADER + record.key_size + record.value_size)
        wrapper.value_size = write_record(wrapper.value, record)
        self.common.add(address(wrapper))


@final
@cclass
class Unwrapped(Stream):
    """The records that a `Ranker` wrapped."""

    stream: Stream
    record: Record

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        wrapper: RecordPtr = self.stream.next()
        if not wrapper:
            return NULL
        read_record(wrapper.value, address(self.record))
        return address(self.record)
