"""Counts the commonest short keys in a table that stays in the CPU's cache, in front of a tally.

A key has just one place, so looking it up takes no branch. A sample of the keys that miss take
over their places, which leaves each place mostly with the key that comes most often.
"""

import os

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, inline, sizeof
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.machine import Done, Number, Ptr, Size, Span, Spans, u64
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.table import (
    BATCH,
    HIGH_MASKS,
    LOW_MASKS,
    SHORT,
    SIZE_MARKS,
    Item,
    Items,
)
from cython.cimports.mapreduce.kernels.tally import Tally

PLACE_BITS = declare(cython.const[cython.int], 14)
SAMPLE = declare(cython.const[Size], 16)  # one miss in so many takes a place
TRIAL = declare(cython.const[Size], 1 << 18)  # keys between two looks at how many miss


class HotKeys:
    seen: Size  # keys in this trial
    missed: Size
    rest: Size  # keys that are to go straight to the tally, since too many missed

    def __init__(self, tally: Tally) -> None:
        self.tally, self.memory = tally, Arena(sizeof(Item) << PLACE_BITS)
        self.items = cast(Items, self.memory.data)
        self.seed = int.from_bytes(os.urandom(8)) | 1

    def add(self, text: Ptr, spans: Spans, count: Size) -> Done:
        """Count up to `BATCH` keys, none of them empty. The spans are overwritten."""
        if self.rest > 0:
            self.rest -= count
            return self.tally.add(text, spans, NULL, count)
        missed: Size = self._sift(text, spans, count)
        self.tally.add(text, spans, NULL, missed)
        self._promote(text, spans, missed)
        self.seen += count
        self.missed += missed
        if self.seen > TRIAL:
            self.rest = 8 * TRIAL if self.missed > self.seen * 3 // 4 else 0
            self.seen = self.missed = 0

    def _sift(self, text: Ptr, spans: Spans, count: Size) -> Size:
        """Count the keys that are here, move the others to the front, and return their number."""
        key: Item
        index: Size
        missed: Size = 0
        items: Items = self.items
        seed: u64 = self.seed
        for index in range(count):
            span: Span = spans[index]
            item: Items = items + _pack(text, span, seed, address(key))
            is_hit: Size = (item.low ^ key.low) | (item.high ^ key.high) == 0
            item.number.whole += is_hit
            spans[missed] = span
            missed += 1 - is_hit
        return missed

    def _promote(self, text: Ptr, spans: Spans, count: Size) -> Done:
        ousted: Item[512]
        key: Item
        index: Size
        taken: Size = 0
        key.number.whole = 0
        for index in range(0, count, SAMPLE):
            if spans[index].end - spans[index].start <= SHORT:
                place: Size = _pack(text, spans[index], self.seed, address(key))
                ousted[taken], self.items[place] = self.items[place], key
                taken += 1
        self._hand_over(ousted, taken)

    def _hand_over(self, items: Items, count: Size) -> Done:
        """Move the counts of up to `BATCH` items to the tally."""
        spans: Span[512]
        numbers: Number[512]
        index: Size
        moved: Size = 0
        for index in range(count):
            start: Size = index * sizeof(Item)
            spans[moved] = Span(start, start + (items[index].high >> 56))
            numbers[moved], items[index].number.whole = items[index].number, 0
            moved += numbers[moved].whole > 0
        self.tally.add(cast(Ptr, items), spans, numbers, moved)

    def drain(self) -> Done:
        start: Size
        for start in range(0, 1 << PLACE_BITS, BATCH):
            self._hand_over(self.items + start, BATCH)
        self.tally.drain()


@cfunc
@inline
@exceptval(check=False)
def _pack(text: Ptr, span: Span, seed: u64, key: Items) -> Size:
    """Lay a key out as the table does, a long one so that it matches nothing. Return its place."""
    words: u64[2]
    size: Size = min(span.end - span.start, SHORT + 1)
    memcpy(words, text + span.start, 16)
    key.low, key.high = words[0] & LOW_MASKS[size], words[1] & HIGH_MASKS[size] | SIZE_MARKS[size]
    return (key.low + 9 * key.high) * seed >> 64 - PLACE_BITS
