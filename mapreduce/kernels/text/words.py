"""Word count's map step: from windows of text to counts of words or lines."""

from typing import Any

import cython
from cython import NULL, address, cast, ccall, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memchr
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Ptr, Size, Span, Spans
from cython.cimports.mapreduce.kernels.codec.values import read_count
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import RecordPtr, Sink
from cython.cimports.mapreduce.kernels.text.hot_table import HotCounter
from cython.cimports.mapreduce.kernels.text.normalize import TokenNormalizer

LINE_END = declare(cython.const[cython.uchar], 10)


@final
@cclass
class NormalizingCombiner(HashCombiner):
    """Normalises tokens as they leave the table, so only once for each distinct one."""

    token_normalizer: TokenNormalizer
    normalized: Buffer
    is_all_final: Flag  # of the batch that is bypassing the table

    def __init__(self, memory: Size, sink: Sink, rules: Any) -> None:
        HashCombiner.__init__(self, memory, sink)
        self.token_normalizer, self.normalized = TokenNormalizer(rules), Buffer()

    @cfunc
    @exceptval(-1)
    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        if self.bypass > 0 and count:
            self.is_all_final = _are_final(self.token_normalizer, text, spans, count)
        HashCombiner.add(self, text, spans, numbers, count)
        self.is_all_final = False

    @cfunc
    @exceptval(-1)
    def keep(self, key: Ptr, size: Size, number: Number) -> Done:
        if self.is_all_final or self.token_normalizer.is_final(key, size):
            return HashCombiner.keep(self, key, size, number)
        self.normalized.size = 0
        self.token_normalizer.normalize(key, size, self.normalized, LINE_END)
        word: Ptr = self.normalized.data
        end: Ptr = word + self.normalized.size
        while word < end:
            size = cast(Ptr, memchr(word, LINE_END, end - word)) - word
            HashCombiner.keep(self, word, size, number)
            word += size + 1


@final
@cclass
class NormalizingFirst(HashCombiner):
    """Hands `combiner` only normalised words, as one that drops keys needs.

    The tokens that are not final wait in a table, so that each is normalised only once.
    """

    combiner: HashCombiner
    others: NormalizingCombiner
    tokens = declare(Size, visibility="readonly")
    wide_tokens = declare(Size, visibility="readonly")  # that start outside ASCII, or are not final

    def __init__(self, memory: Size, combiner: HashCombiner, rules: Any) -> None:
        self.combiner = combiner
        self.others = NormalizingCombiner(memory, _Adding(combiner), rules)

    @cfunc
    @exceptval(-1)
    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        index: Size
        first: Size = 0  # of the final tokens that have not been handed on
        normalizer: TokenNormalizer = self.others.token_normalizer
        self.tokens += count
        for index in range(0 if not count or _are_final(normalizer, text, spans, count) else count):
            token: Ptr = text + spans[index].start
            self.wide_tokens += token[0] >= 128
            if not normalizer.is_final(token, spans[index].end - spans[index].start):
                self.wide_tokens += token[0] < 128
                self.combiner.add(text, spans + first, _from(numbers, first), index - first)
                self.others.add(text, spans + index, _from(numbers, index), 1)
                first = index + 1
        self.combiner.add(text, spans + first, _from(numbers, first), count - first)

    @ccall
    @exceptval(-1)
    def drain(self) -> Done:
        self.others.drain()
        self.combiner.drain()


@final
@cclass
class _Adding(Sink):
    """Adds counted keys to a combiner."""

    combiner: HashCombiner

    def __init__(self, combiner: HashCombiner) -> None:
        self.combiner = combiner

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        count: Number
        span: Span = Span(0, record.key_size)
        count.integer = read_count(record.value)
        self.combiner.add(record.key, address(span), address(count), 1)


@cfunc
@inline
@exceptval(check=False)
def _from(numbers: cython.pointer[Number], index: Size) -> cython.pointer[Number]:
    return numbers + index if numbers else NULL


@cfunc
@inline
@exceptval(-1)
def _are_final(normalizer: TokenNormalizer, text: Ptr, spans: Spans, count: Size) -> Flag:
    return normalizer.is_all_final(text + spans[0].start, spans[count - 1].end - spans[0].start)


@final
@cclass
class WordCounter(HotCounter):
    """Counts words, or whole lines."""

    def end_line(self) -> None:
        """Say that the next window does not continue the last one's line."""
