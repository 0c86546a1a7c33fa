"""A hash table from keys to numbers, filled a batch at a time.

Items lie one after another in the order of arrival, so the common ones share cache lines and
pages. The slots, which are probed linearly, only say where:

    slot         | tag: 5 bits of the hash | the item's offset in words: 27 bits |, or 0
    short item   | bytes 0-7  | size: u8, bytes 8-14 | number |
    long item    | their hash | 255, size: u56       | number | the bytes, to a whole word |

A batch is hashed, then its slots are read, then its items, and each pass prefetches for the next,
so cache misses overlap. Seeds are random, so no input can be built to collide.
"""

import os

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, inline, sizeof
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mapreduce.kernels.c_types import (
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
from cython.cimports.mapreduce.kernels.combine.table import (
    BATCH,
    GOLDEN,
    LONG_MARK,
    SHORT,
    Items,
    Probe,
    Probes,
)
from cython.cimports.mapreduce.kernels.memory import Arena

FIRST_SLOTS = declare(cython.const[Size], 1 << 17)
CACHED_WORDS = declare(cython.const[Size], 1 << 15)  # so few items need no prefetch
OFFSETS = declare(cython.const[u32], (1 << 27) - 1)
ITEM_WORDS = declare(cython.const[Size], 3)

LOW_MASKS = declare(u64[16], [(1 << 8 * min(size, 8)) - 1 for size in range(16)])
HIGH_MASKS = declare(u64[16], [(1 << 8 * max(size - 8, 0)) - 1 for size in range(16)])


class Table:
    """An open-addressing hash table that adds up the numbers of each key, within `memory`."""

    capacity: Size  # slots in use, a power of two
    count: Size
    used: Size  # words; the first holds no item, so that 0 can mean an empty slot
    extra: Size  # words that lie before each item, for the caller
    blank: Number[32]  # what they start as
    found: cython.pointer[Items]  # where to note each span's item, or NULL

    def __init__(self, memory: Size, extra: Size = 0) -> None:
        self.extra = extra
        self.most_slots = 1 << max((memory // 3 // sizeof(u32)).bit_length() - 1, 2)
        self.most_words = min(max(memory // 8 - self.most_slots // 2, 1), OFFSETS)
        self.slot_memory = Arena(self.most_slots * sizeof(u32))
        self.item_memory = Arena(self.most_words * 8)
        self.slots = cast(cython.pointer[u32], self.slot_memory.data)
        self.words, self.used = cast(cython.pointer[u64], self.item_memory.data), 1
        self.low_seed = int.from_bytes(os.urandom(8))
        self.high_seed = int.from_bytes(os.urandom(8))
        self._resize(min(FIRST_SLOTS, self.most_slots))

    def _resize(self, capacity: Size) -> Done:
        """Empty the slots, and use `capacity` of them from now on."""
        memset(self.slots, 0, self.capacity * sizeof(u32))
        self.capacity, self.shift = capacity, 65 - int(capacity).bit_length()

    def has_room(self, count: Size, size: Size) -> Flag:
        """Say whether `count` new keys of `size` bytes in all would fit, and keep probes short."""
        return (
            self.count + count <= self.capacity // 2
            and self.used + (ITEM_WORDS + self.extra + 1) * count + size // 8 <= self.most_words
        )

    def grow(self) -> Flag:
        """Use more slots, if they are what is running out and the memory allows."""
        probes: Probe[512]
        key: Ptr = NULL
        size: Size = 0
        if self.capacity == self.most_slots or self.count < self.capacity // 4:
            return False
        # Fewer steps move fewer items, but among many slots the memory matters more.
        self._resize(min(self.capacity * (4 if self.capacity < 1 << 21 else 2), self.most_slots))
        at: Size = 1
        while at < self.used:
            probe: Probes = probes
            while at < self.used and probe < address(probes[BATCH]):
                probe.span = at + self.extra
                item: Items = self.read(address(at), address(key), address(size))
                probe.low, probe.high = item.low, item.high
                self._aim(probe)
                probe += 1
            for index in range(probe - probes):
                slot: Size = probes[index].slot
                while self.slots[slot]:
                    slot = (slot + 1) & (self.capacity - 1)
                self.slots[slot] = probes[index].tag | probes[index].span
        return True

    def clear(self) -> Done:
        self._resize(self.capacity)
        self.count, self.used = 0, 1

    def read(
        self, at: cython.pointer[Size], key: cython.pointer[Ptr], size: cython.pointer[Size]
    ) -> Items:
        """Return the item at the offset `at`, tell its key, and move on. The first is at 1."""
        item: Items = cast(Items, self.words + at[0] + self.extra)
        if_long: Size = -cast(Size, item.high >= LONG_MARK)  # a mask, as a branch is a coin toss
        prefetch(cast(Ptr, item) + 1024)
        key[0] = cast(Ptr, item - if_long)
        size[0] = item.high - LONG_MARK & if_long | item.high >> 56 & ~if_long
        at[0] += self.extra + ITEM_WORDS + (size[0] + 7 >> 3 & if_long)
        return item

    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        """Add each span's number, or 1 if there are none, to its key's. There must be room."""
        probes: Probe[1024]
        words: u64[2]
        one: Number
        index: Size
        one.integer = 1
        # Short keys go down from the middle and long ones up, so that no branch is a coin toss.
        middle: Probes = address(probes[BATCH])
        first: Probes = middle
        end: Probes = middle
        for index in range(count):
            size: Size = spans[index].end - spans[index].start
            kept: Size = size & SHORT
            memcpy(words, text + spans[index].start, 16)
            probe: Probes = first - 1
            probe.low = words[0] & LOW_MASKS[kept]
            probe.high = words[1] & HIGH_MASKS[kept] | cast(u64, kept) << 56
            probe.span = end.span = index
            self._aim(probe)
            first -= size <= SHORT
            end += size > SHORT
        for index in range(end - middle):
            probe = middle + index
            size = spans[probe.span].end - spans[probe.span].start
            probe.low = self._hash_long(text + spans[probe.span].start, size)
            probe.high = LONG_MARK + size
            self._aim(probe)
        for index in range(middle - first if self.used > CACHED_WORDS else 0):
            short: Items = self._seek(middle - 1 - index)
            prefetch(cast(Ptr, short) - 8 * self.extra)  # an item may straddle two cache lines
            prefetch(address(short.number))
        for index in range(end - middle):
            item: Items = self._seek(middle + index)
            prefetch(item)
            size = middle[index].high - LONG_MARK
            prefetch(cast(Ptr, item + 1) + min(size, 40))
            prefetch(cast(Ptr, item + 1) + min(size, 104))
        for index in range(middle - first):
            probe = middle - 1 - index
            self._add(probe, NULL, 0, numbers[probe.span] if numbers else one)
        for index in range(end - middle):
            probe = middle + index
            key: Ptr = text + spans[probe.span].start
            self._add(probe, key, probe.high - LONG_MARK, numbers[probe.span] if numbers else one)

    def _aim(self, probe: Probes) -> cython.void:
        hashed: u64 = _mix(probe.low ^ self.low_seed, probe.high ^ self.high_seed) * GOLDEN
        probe.slot, probe.tag = hashed >> self.shift, hashed & ~OFFSETS
        prefetch(self.slots + probe.slot)

    def _hash_long(self, key: Ptr, size: Size) -> u64:
        words: u64[2]
        hashed: u64 = self.high_seed + size * GOLDEN
        at: Size = 0
        while at < size:
            memcpy(words, key + min(at, size - 16), 16)
            hashed = _mix(words[0] ^ self.low_seed, words[1] ^ hashed)
            at += 16
        return hashed

    def _seek(self, probe: Probes) -> Items:
        """Move to the first slot that is empty or has the probe's tag, and return its item."""
        held: u32 = self.slots[probe.slot]
        while (held ^ probe.tag > OFFSETS) & (held != 0):
            probe.slot = (probe.slot + 1) & (self.capacity - 1)
            held = self.slots[probe.slot]
        return cast(Items, self.words + (held & OFFSETS))

    def _add(self, probe: Probes, key: Ptr, tail: Size, number: Number) -> cython.void:
        """`tail` is the size of a long key, and 0 for a short one."""
        item: Items = self._seek(probe)
        while item != cast(Items, self.words):
            differs: u64 = (item.low ^ probe.low) | (item.high ^ probe.high)
            if not differs and not (tail and memcmp(item + 1, key, tail)):
                item.number.integer += number.integer
                if self.found:
                    self.found[probe.span] = item
                return
            probe.slot = (probe.slot + 1) & (self.capacity - 1)
            item = self._seek(probe)
        if self.found:
            memcpy(self.words + self.used, self.blank, 8 * self.extra)
            self.used += self.extra
            self.found[probe.span] = cast(Items, self.words + self.used)
        self.slots[probe.slot] = probe.tag | self.used
        item = cast(Items, self.words + self.used)
        item.low, item.high, item.number = probe.low, probe.high, number
        if tail:
            memcpy(item + 1, key, tail)
        self.used += ITEM_WORDS + (tail + 7 >> 3)
        self.count += 1


@cfunc
@inline
@exceptval(check=False)
def _mix(left: u64, right: u64) -> u64:
    product: u128 = cast(u128, left) * right
    return cast(u64, product) ^ cast(u64, product >> 64)
