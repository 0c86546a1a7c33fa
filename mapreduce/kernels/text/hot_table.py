"""Counts tokens: common short ones in the CPU's cache, and the rest in a hash combiner.

A token has just one place in the hot table, so the tokeniser looks it up with no branch. A sample
of those that miss take over their places, which leaves most places with their commonest token.
"""

import os

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, sizeof
from cython.cimports.mapreduce.kernels.c_types import (
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    leading_zeros,
    u64,
)
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.text.tokenise import (
    HOT_BITS,
    LINE_FEEDS,
    Hot,
    Hots,
    Tokeniser,
    hot_key,
    hot_place,
)

SAMPLE = declare(cython.const[Size], 32)  # one miss in so many takes a place
REST = declare(
    cython.const[Size], 16
)  # batches without the table, after one that nearly all missed


class HotCounter(Tokeniser):
    """A tokeniser that counts its tokens: in the hot table, or else in `hash_combiner`."""

    rest: Size  # batches until the tokeniser looks in the table again

    def __init__(self, hash_combiner: HashCombiner, lines: Flag) -> None:
        Tokeniser.__init__(self, lines)
        self.hash_combiner, self.memory = hash_combiner, Arena(sizeof(Hot) << HOT_BITS)
        self.hot = self.places = cast(Hots, self.memory.data)
        self.places[0].key = 1  # long tokens, whose key is 0, look here
        self.seed = int.from_bytes(os.urandom(8)) | 1

    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        self.hash_combiner.add(text, spans, NULL, count)
        self._promote(text, spans, count)
        if self.rest:
            self.rest -= 1
        elif count and _covers_nearly_all(spans, count):
            self.rest = REST
        self.hot = NULL if self.rest else self.places

    def _promote(self, text: Ptr, spans: Spans, count: Size) -> Done:
        ousted: Hot[512]
        index: Size
        taken: Size = 0
        for index in range((count + SAMPLE - 1) // SAMPLE):
            span: Span = spans[index * SAMPLE]
            key: u64 = hot_key(text + span.start, span.end - span.start)
            if key:
                place: Hots = self.places + hot_place(key, self.seed)
                ousted[taken] = place[0]
                place.key, place.number.integer = key, 0
                taken += 1
        self._hand_over(ousted, taken)

    def _hand_over(self, hots: Hots, count: Size) -> Done:
        """Give the hash combiner the counts of up to `BATCH` keys."""
        tokens: u64[514]  # with padding
        spans: Span[512]
        numbers: Number[512]
        index: Size
        moved: Size = 0
        for index in range(count):
            if hots[index].number.integer:
                size: Size = 8 - leading_zeros(hots[index].key) // 8
                tokens[moved], numbers[moved] = hots[index].key ^ LINE_FEEDS, hots[index].number
                spans[moved] = Span(8 * moved, 8 * moved + size)
                moved += 1
        self.hash_combiner.add(cast(Ptr, address(tokens[0])), spans, numbers, moved)

    def finish(self) -> None:
        index: Size
        for index in range((1 << HOT_BITS) // BATCH):
            self._hand_over(self.places + index * BATCH, BATCH)
        self.hash_combiner.drain()


@cfunc
@exceptval(check=False)
def _covers_nearly_all(spans: Spans, count: Size) -> Flag:
    """Say whether hardly any token has been taken out from between these."""
    index: Size
    covered: Size = count  # with a space after each
    for index in range(count):
        covered += spans[index].end - spans[index].start
    return covered > (spans[count - 1].end - spans[0].start) // 16 * 15
