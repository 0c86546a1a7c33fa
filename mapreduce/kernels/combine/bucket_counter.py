"""Adds up the counts of one bucket at a time, and drops the keys that cannot be in the result.

A bucket has all the counts of its keys. If it fits the table, the totals are final, and can be
judged. If it does not, everything is passed on, for the sort to add up.
"""

import cython
from cython import address, cast, cclass, cfunc, declare, exceptval, final, inline, sizeof
from cython.cimports.mapreduce.kernels.c_types import (
    PADDING,
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    i64,
    u64,
    u128,
)
from cython.cimports.mapreduce.kernels.codec.values import (
    ORIGINAL,
    read_count,
    skip_original,
)
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import BATCH, Items
from cython.cimports.mapreduce.kernels.memory import Arena, start_of
from cython.cimports.mapreduce.kernels.records import (
    Record,
    RecordPtr,
    Sink,
    prefix_of,
    read_record,
)

# Added to the count of a key whose first record has been passed on, so the rest must follow.
FOLLOWS = declare(cython.const[i64], 0x4000000000000000)


@final
@cclass
class _Best:
    """The ranks of the best `size` keys so far, in a heap with the worst on top.

    A rank is the count, and then the key's prefix inverted, since earlier keys win ties.
    """

    memory: Arena
    heap: cython.pointer[u128]
    size: Size

    def __init__(self, size: Size) -> None:
        self.memory, self.size = Arena(size * sizeof(u128)), size
        self.heap = cast(cython.pointer[u128], self.memory.data)

    @cfunc
    @inline
    @exceptval(check=False)
    def admits(self, key: Ptr, size: Size, count: i64) -> Flag:
        """Say no only if `size` other keys are sure to come before this one."""
        if cast(u64, count) < cast(u64, self.heap[0] >> 64):
            return False
        rank: u128 = cast(u128, count) << 64 | ~prefix_of(key, size)
        if rank > self.heap[0]:
            self._replace_worst(rank)
            return True
        return rank == self.heap[0]

    @cfunc
    @exceptval(check=False)
    def _replace_worst(self, rank: u128) -> Done:
        at: Size = 0
        while 2 * at + 1 < self.size:
            child: Size = 2 * at + 1
            child += child + 1 < self.size and self.heap[child + 1] < self.heap[child]
            if self.heap[child] >= rank:
                break
            self.heap[at], at = self.heap[child], child
        self.heap[at] = rank


@final
@cclass
class BucketCounter(HashCombiner):
    """Passes on the counts above `floor` that may be among the `top`; with 0, all of those."""

    floor: i64
    best: _Best  # None for no top
    is_final: Flag  # the table has held all of the bucket so far
    outranked = declare(Size, visibility="readonly")  # keys that were dropped for the top's sake
    spans: Span[512]
    numbers: Number[512]
    pending: Size

    def __init__(self, memory: Size, sink: Sink, floor: i64, top: Size) -> None:
        HashCombiner.__init__(self, memory, sink)
        self.floor, self.is_final = floor, True
        if top:
            self.best = _Best(top)

    def add_block(self, block: memoryview) -> None:
        record: Record
        text: Ptr = start_of(block)
        at: Ptr = text
        end: Ptr = text + cast(Size, len(block)) - PADDING
        while at < end:
            if at[0] < 255 and at[1] == 1:  # a short key with a small count, as nearly all are
                self._add(Span(at + 2 - text, at + 2 + at[0] - text), at[2 + at[0]])
                at += 3 + at[0]
            else:
                at = read_record(at, address(record))
                self._add_record(text, address(record))
            if self.pending == BATCH:
                self._flush(text)
        self._flush(text)

    def end_bucket(self) -> None:
        self.drain()
        self.is_final = True

    @cfunc
    @inline
    @exceptval(check=False)
    def _add(self, span: Span, count: i64) -> Done:
        self.spans[self.pending], self.numbers[self.pending].integer = span, count
        self.pending += 1

    @cfunc
    @exceptval(-1)
    def _add_record(self, text: Ptr, record: RecordPtr) -> Done:
        span: Span = Span(record.key - text, record.key + record.key_size - text)
        count: i64 = read_count(skip_original(record.value))
        if record.value[0] == ORIGINAL and self._is_new(text, span):
            self.sink.add(record)  # for the form that the key was first given in
            count = FOLLOWS
        self._add(span, count)

    @cfunc
    @exceptval(-1)
    def _is_new(self, text: Ptr, span: Span) -> Flag:
        self._flush(text)
        self._add(span, 0)
        self._make_room_for(record_size=span.end - span.start)
        held: Size = self.table.count
        self._flush(text)
        return self.table.count != held or not held

    @cfunc
    @exceptval(-1)
    def _flush(self, text: Ptr) -> Done:
        index: Size
        size: Size = self.spans[self.pending - 1].end - self.spans[0].start if self.pending else 0
        if self._make_room_for(size):
            self.table.add(text, self.spans, self.numbers, self.pending)
        else:
            for index in range(self.pending):
                span: Span = self.spans[index]
                self._pass_on(text + span.start, span.end - span.start, self.numbers[index].integer)
        self.pending = 0

    @cfunc
    @exceptval(-1)
    def _make_room_for(self, record_size: Size) -> Flag:
        """Say whether the pending keys, of so many bytes, fit once the table grows or drains."""
        while not self.table.has_room(self.pending, record_size):
            if not self.table.grow():
                self.is_final = False
                self.drain()
                return self.table.has_room(self.pending, record_size)
        return True

    @cfunc
    @exceptval(-1)
    def keep_item(self, key: Ptr, size: Size, item: Items) -> Done:
        count: i64 = item.number.integer
        if self.is_final and count < FOLLOWS:
            if count <= self.floor:
                return 0
            if self.best is not None and not self.best.admits(key, size, count):
                self.outranked += 1
                return 0
        return self._pass_on(key, size, count)

    @cfunc
    @inline
    @exceptval(-1)
    def _pass_on(self, key: Ptr, size: Size, count: i64) -> Done:
        number: Number
        number.integer = count & ~FOLLOWS
        return self.keep(key, size, number) if number.integer else 0
