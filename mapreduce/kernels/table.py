"""A hash table from keys to numbers, with linear probing, filled a batch at a time.

A slot holds a key of up to 15 bytes in place, so finding a common word is two comparisons:

    short key   low: bytes 0-7       high: | size + 1: u8 | bytes 8-14 |
    long key    low: the key's hash  high: | 255: u8 | offset of its size and bytes: u56 |
    empty                            high: 0

A batch is hashed and its slots are prefetched before any is probed, so cache misses overlap.
Seeds are random, so no input can be built to collide.
"""

import os

import cython
from cython import address, cast, cfunc, declare, exceptval, inline, sizeof
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mapreduce.kernels.machine import (
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Spans,
    prefetch,
    u32,
    u64,
    u128,
)
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.table import (
    ADD_REAL,
    ADD_WHOLE,
    GOLDEN,
    LONG_MARK,
    MAX_WHOLE,
    MIN_REAL,
    MIN_WHOLE,
    Probe,
    Slot,
    Slots,
)

SHORT = declare(cython.const[Size], 15)
FIRST_SLOTS = declare(cython.const[Size], 1 << 15)
LOW_MASKS = declare(u64[16], [(1 << 8 * min(size, 8)) - 1 for size in range(16)])
HIGH_MASKS = declare(u64[16], [(1 << 8 * max(size - 8, 0)) - 1 for size in range(16)])


class Table:
    slots: Slots
    capacity: Size  # a power of two
    count: Size
    key_bytes: Size
    operation: cython.int

    def __init__(self, memory: Size) -> None:
        # Slots may take 60% of the memory, and up to half as much again while they grow.
        self.most_slots = 1 << max((memory * 6 // 10 // sizeof(Slot)).bit_length() - 1, 2)
        self.most_key_bytes = max(memory - self.most_slots * cast(Size, sizeof(Slot)) * 5 // 4, 0)
        self.key_memory = Arena(self.most_key_bytes)
        self.low_seed = int.from_bytes(os.urandom(8))
        self.high_seed = int.from_bytes(os.urandom(8))
        self._allocate(min(FIRST_SLOTS, self.most_slots))

    def _allocate(self, capacity: Size) -> Done:
        self.slot_memory = Arena(capacity * sizeof(Slot))
        self.slots, self.capacity = cast(Slots, self.slot_memory.data), capacity
        self.shift = 65 - int(capacity).bit_length()

    def has_room(self, count: Size, size: Size) -> Flag:
        """Say whether `count` new keys of `size` bytes in all would fit, and keep probes short."""
        return (
            self.count + count <= self.capacity // 2
            and self.key_bytes + size + 4 * count <= self.most_key_bytes
        )

    def grow(self) -> Flag:
        """Make more slots, if they are what is running out and the memory allows."""
        index: Size
        if self.capacity == self.most_slots or self.count < self.capacity // 4:
            return False
        old_memory: Arena = self.slot_memory
        old: Slots = cast(Slots, old_memory.data)
        old_capacity: Size = self.capacity
        self._allocate(min(4 * self.capacity, self.most_slots))
        for index in range(old_capacity):
            if old[index].high:
                slot: Slots = self._home(old[index].low, min(old[index].high, LONG_MARK))
                while slot.high:
                    slot = slot + 1 if slot + 1 < self.slots + self.capacity else self.slots
                slot[0] = old[index]
        return True

    def clear(self) -> Done:
        memset(self.slots, 0, self.capacity * sizeof(Slot))
        self.count = self.key_bytes = 0

    def key_of(self, slot: Slots, size: cython.pointer[Size]) -> Ptr:
        stored: u32 = 0
        if slot.high < LONG_MARK:
            size[0] = (slot.high >> 56) - 1
            return cast(Ptr, slot)
        at: Ptr = self.key_memory.data + (slot.high - LONG_MARK)
        memcpy(address(stored), at, 4)
        size[0] = stored
        return at + 4

    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        """Combine each span's number, or 1 if there are none, into its key. There must be room."""
        shorter: Probe[512]
        longer: Probe[512]
        words: u64[2]
        one: Number
        index: Size
        probe: cython.pointer[Probe]
        one.whole = 1
        shorts: Size = 0
        longs: Size = 0
        for index in range(count):
            size: Size = spans[index].end - spans[index].start
            kept: Size = size & SHORT
            memcpy(words, text + spans[index].start, 16)
            probe = address(shorter[shorts])
            probe.low = words[0] & LOW_MASKS[kept]
            probe.high = words[1] & HIGH_MASKS[kept] | cast(u64, kept + 1) << 56
            probe.slot = self._home(probe.low, probe.high)
            probe.index = longer[longs].index = index
            prefetch(probe.slot)
            # Sorting keys by kind without a branch is worth a wasted hash of each long one.
            shorts += size <= SHORT
            longs += size > SHORT
        for index in range(longs):
            probe = address(longer[index])
            span = spans[probe.index]
            probe.low = self._hash_long(text + span.start, span.end - span.start)
            probe.slot = self._home(probe.low, LONG_MARK)
            prefetch(probe.slot)
        for index in range(shorts):
            self._add_short(
                address(shorter[index]), numbers[shorter[index].index] if numbers else one
            )
        for index in range(longs):
            prefetch(self.key_memory.data + cast(u32, longer[index].slot.high))
        for index in range(longs):
            probe = address(longer[index])
            span = spans[probe.index]
            number: Number = numbers[probe.index] if numbers else one
            self._add_long(probe, text + span.start, span.end - span.start, number)

    def _home(self, low: u64, high: u64) -> Slots:
        return self.slots + (
            _mix(low ^ self.low_seed, high ^ self.high_seed) * GOLDEN >> self.shift
        )

    def _hash_long(self, key: Ptr, size: Size) -> u64:
        words: u64[2]
        hashed: u64 = self.high_seed + size * GOLDEN
        at: Size = 0
        while at < size:
            memcpy(words, key + min(at, size - 16), 16)
            hashed = _mix(words[0] ^ self.low_seed, words[1] ^ hashed)
            at += 16
        return hashed

    def _add_short(self, probe: cython.pointer[Probe], number: Number) -> cython.void:
        slot: Slots = probe.slot
        while (slot.low ^ probe.low) | (slot.high ^ probe.high):
            if not slot.high:
                slot.low, slot.high, slot.number = probe.low, probe.high, number
                self.count += 1
                return
            slot = slot + 1 if slot + 1 < self.slots + self.capacity else self.slots
        self._combine(slot, number)

    def _add_long(
        self, probe: cython.pointer[Probe], key: Ptr, size: Size, number: Number
    ) -> cython.void:
        slot: Slots = probe.slot
        held_size: Size = 0
        while slot.high:
            if slot.low == probe.low:
                held: Ptr = self.key_of(slot, address(held_size))
                if held_size == size and memcmp(held, key, size) == 0:
                    self._combine(slot, number)
                    return
            slot = slot + 1 if slot + 1 < self.slots + self.capacity else self.slots
        slot.low, slot.high, slot.number = probe.low, LONG_MARK + self.key_bytes, number
        memcpy(self.key_memory.data + self.key_bytes, address(size), 4)
        memcpy(self.key_memory.data + self.key_bytes + 4, key, size)
        self.key_bytes += 4 + size
        self.count += 1

    def _combine(self, slot: Slots, number: Number) -> cython.void:
        if self.operation == ADD_WHOLE:
            slot.number.whole += number.whole
        elif self.operation == ADD_REAL:
            slot.number.real += number.real
        elif self.operation == MIN_WHOLE:
            slot.number.whole = min(slot.number.whole, number.whole)
        elif self.operation == MAX_WHOLE:
            slot.number.whole = max(slot.number.whole, number.whole)
        elif self.operation == MIN_REAL:
            slot.number.real = min(slot.number.real, number.real)
        else:
            slot.number.real = max(slot.number.real, number.real)


@cfunc
@inline
@exceptval(check=False)
def _mix(left: u64, right: u64) -> u64:
    product: u128 = cast(u128, left) * right
    return cast(u64, product) ^ cast(u64, product >> 64)
