"""Counts tokens: the commonest in a table that stays in the CPU's cache, the rest in a tally.

A token has just one place in that table, so the tokeniser can look it up without a branch. A sample
of those that miss take over their places, which leaves most places with their commonest token.
"""

import os

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, sizeof
from cython.cimports.mapreduce.kernels.machine import Done, Flag, Number, Ptr, Size, Span, Spans
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.table import BATCH, SHORT, Item, Items
from cython.cimports.mapreduce.kernels.tally import Tally
from cython.cimports.mapreduce.kernels.tokenise import HOT_BITS, Tokeniser, hot_place

SAMPLE = declare(cython.const[Size], 32)  # one miss in so many takes a place
REST = declare(
    cython.const[Size], 16
)  # batches without the table, after one that nearly all missed


class HotCounter(Tokeniser):
    rest: Size  # batches until the tokeniser looks in the table again

    def __init__(self, tally: Tally, lines: Flag) -> None:
        Tokeniser.__init__(self, lines)
        self.tally, self.memory = tally, Arena(sizeof(Item) << HOT_BITS)
        self.hot = self.items = cast(Items, self.memory.data)
        self.seed = int.from_bytes(os.urandom(8)) | 1

    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        self.tally.add(text, spans, NULL, count)
        self._promote(text, spans, count)
        if self.rest:
            self.rest -= 1
        elif count and _covers_nearly_all(spans, count):
            self.rest = REST
        self.hot = NULL if self.rest else self.items

    def _promote(self, text: Ptr, spans: Spans, count: Size) -> Done:
        ousted: Item[512]
        key: Item
        index: Size
        key.number.whole = 0
        taken: Size = 0
        for index in range((count + SAMPLE - 1) // SAMPLE):
            span: Span = spans[index * SAMPLE]
            size: Size = span.end - span.start
            if size <= SHORT:
                place: Size = hot_place(text + span.start, size, self.seed, address(key))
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
            numbers[moved] = items[index].number
            moved += numbers[moved].whole > 0
        self.tally.add(cast(Ptr, items), spans, numbers, moved)

    def finish(self) -> None:
        index: Size
        for index in range((1 << HOT_BITS) // BATCH):
            self._hand_over(self.items + index * BATCH, BATCH)
        self.tally.drain()


@cfunc
@exceptval(check=False)
def _covers_nearly_all(spans: Spans, count: Size) -> Flag:
    """Say whether hardly any token has been taken out from between these."""
    index: Size
    covered: Size = count  # with a space after each
    for index in range(count):
        covered += spans[index].end - spans[index].start
    return covered > (spans[count - 1].end - spans[0].start) // 16 * 15
