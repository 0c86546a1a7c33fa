"""Word count's map step: from windows of text to counts of words or lines."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, exceptval, final
from cython.cimports.libc.string import memchr
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Ptr, Size
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Sink
from cython.cimports.mapreduce.kernels.text.hot_table import HotCounter
from cython.cimports.mapreduce.kernels.text.normalize import TokenNormalizer

LINE_END = declare(cython.const[cython.uchar], 10)


@final
@cclass
class _NormalizingCombiner(HashCombiner):
    """Normalises tokens as they leave the table, so only once for each distinct one."""

    token_normalizer: TokenNormalizer
    normalized: Buffer

    def __init__(self, memory: Size, sink: Sink, rules: Any) -> None:
        HashCombiner.__init__(self, memory, sink)
        self.token_normalizer, self.normalized = TokenNormalizer(rules), Buffer()

    @cfunc
    @exceptval(-1)
    def keep(self, key: Ptr, size: Size, number: Number) -> Done:
        if self.token_normalizer.is_final(key, size):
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
class WordCounter(HotCounter):
    """Counts words, or whole lines, normalised by `rules`, or as they are if there are none."""

    def __init__(self, memory: Size, sink: Sink, rules: Any, lines: Flag) -> None:
        hash_combiner = (
            HashCombiner(memory, sink)
            if rules is None
            else _NormalizingCombiner(memory, sink, rules)
        )
        HotCounter.__init__(self, hash_combiner, lines)

    def end_line(self) -> None:
        """Say that the next window does not continue the last one's line."""
