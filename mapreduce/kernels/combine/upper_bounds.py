"""Bounds the count of every key from above, so that a second pass can drop most keys unseen.

Each key is hashed to one of many counters, which adds up the counts of all its keys. A key whose
counter is below some cut-off cannot have reached it. This is a count-min sketch with one row.
"""

from collections.abc import Iterable

import cython
from cython import cast, ccall, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    Done,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    prefetch,
    u32,
    u64,
    u128,
)
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import GOLDEN
from cython.cimports.mapreduce.kernels.memory import Arena, start_of

KEPT = declare(u64[17], [(1 << 8 * min(size, 8)) - 1 for size in range(17)])
FULL = declare(cython.const[u64], 0xFFFFFFFF)
UNBOUNDED = declare(cython.const[u64], 0x1000000000000)  # what a full counter counts for
SEED = declare(cython.const[u64], 0x2D358DCCAA6C78A5)


@final
@cclass
class Counters(HashCombiner):
    """Takes a combiner's place in the first pass. A counter that is full stays so."""

    memory: Arena
    size: Size

    def __init__(self, size: Size) -> None:
        self.memory, self.size = Arena(4 * size), size

    @cfunc
    @exceptval(-1)
    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        places: u32[512]
        index: Size
        counters = cast(cython.pointer[u32], self.memory.data)
        for index in range(count):
            places[index] = _place(text, spans[index], self.size)
            prefetch(counters + places[index])
        for index in range(count):
            number: u64 = numbers[index].integer if numbers else 1
            counters[places[index]] = min(counters[places[index]] + number, FULL)

    @ccall
    @exceptval(-1)
    def drain(self) -> Done:
        pass

    def view(self) -> memoryview:
        return memoryview(self.memory.pages)[: 4 * self.size]


@final
@cclass
class Totals:
    """The sums of all tasks' counters."""

    memory: Arena
    sums: cython.pointer[u64]
    size: Size

    def __init__(self, size: Size, views: Iterable[memoryview]) -> None:
        index: Size
        self.memory, self.size = Arena(8 * size), size
        self.sums = cast(cython.pointer[u64], self.memory.data)
        for view in views:
            counters = cast(cython.pointer[u32], start_of(view))
            for index in range(size):
                self.sums[index] += counters[index] if counters[index] < FULL else UNBOUNDED

    def at_least(self, least: u64) -> int:
        """Return how many counters have reached `least`."""
        index: Size
        count: Size = 0
        for index in range(self.size):
            count += self.sums[index] >= least
        return count

    def total(self) -> int:
        index: Size
        total: u64 = 0
        for index in range(self.size):
            total += self.sums[index]
        return total

    def bitmap(self, least: u64) -> bytes:
        """Return a bit for each counter, set if it has reached `least`."""
        index: Size
        bits = bytearray(self.size // 8 + 1)
        data: Ptr = start_of(bits)
        for index in range(self.size):
            data[index >> 3] |= (self.sums[index] >= least) << (index & 7)
        return bytes(bits)


@final
@cclass
class Sieve(HashCombiner):
    """Stands before `combiner` in the second pass, and lets through the keys whose bit is set."""

    combiner: HashCombiner
    bitmap: bytes
    size: Size

    def __init__(self, combiner: HashCombiner, bitmap: bytes, size: Size) -> None:
        self.combiner, self.bitmap, self.size = combiner, bitmap, size

    @cfunc
    @exceptval(-1)
    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        places: u32[512]
        kept_spans: Span[512]
        kept_numbers: Number[512]
        index: Size
        kept: Size = 0
        bits: Ptr = self.bitmap
        for index in range(count):
            places[index] = _place(text, spans[index], self.size)
        for index in range(count):
            kept_spans[kept] = spans[index]
            kept_numbers[kept].integer = numbers[index].integer if numbers else 1
            kept += bits[places[index] >> 3] >> (places[index] & 7) & 1
        self.combiner.add(text, kept_spans, kept_numbers, kept)

    @ccall
    @exceptval(-1)
    def drain(self) -> Done:
        self.combiner.drain()


@cfunc
@inline
@exceptval(check=False)
def _place(text: Ptr, span: Span, places: u64) -> u32:
    """Hash a key, the same in every process. Up to 32 bytes take no branch."""
    words: u64[4]
    at: Size
    key: Ptr = text + span.start
    size: Size = span.end - span.start
    low_mask: u64 = KEPT[min(size, 16)]
    high_mask: u64 = KEPT[max(min(size, 16) - 8, 0)]
    memcpy(words, key, 16)
    memcpy(words + 2, key + max(size - 16, 0), 16)
    hashed: u64 = _mix(words[0] & low_mask ^ SEED, words[1] & high_mask ^ GOLDEN + size)
    hashed = _mix(words[2] & low_mask ^ SEED, words[3] & high_mask ^ hashed)
    for at in range(16, size - 16, 16):
        memcpy(words, key + at, 16)
        hashed = _mix(words[0] ^ SEED, words[1] ^ hashed)
    return (hashed * GOLDEN >> 32) * places >> 32


@cfunc
@inline
@exceptval(check=False)
def _mix(left: u64, right: u64) -> u64:
    product: u128 = cast(u128, left) * right
    return cast(u64, product) ^ cast(u64, product >> 64)
