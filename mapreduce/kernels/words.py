"""Word count's map step: from windows of text to counts of words or lines."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, exceptval, final
from cython.cimports.libc.string import memchr
from cython.cimports.mapreduce.kernels.hot import HotCounter
from cython.cimports.mapreduce.kernels.machine import Done, Flag, Number, Ptr, Size
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Sink
from cython.cimports.mapreduce.kernels.spelling import Speller
from cython.cimports.mapreduce.kernels.tally import Tally

LINE_END = declare(cython.const[cython.uchar], 10)


@final
@cclass
class _SpellingTally(Tally):
    """Spells tokens as they leave the table: once for each distinct one, not each occurrence."""

    speller: Speller
    spelled: Buffer

    def __init__(self, memory: Size, sink: Sink, rules: Any) -> None:
        Tally.__init__(self, memory, sink)
        self.speller, self.spelled = Speller(rules), Buffer()

    @cfunc
    @exceptval(-1)
    def keep(self, key: Ptr, size: Size, number: Number) -> Done:
        if self.speller.is_final(key, size):
            return Tally.keep(self, key, size, number)
        self.spelled.size = 0
        self.speller.respell(key, size, self.spelled, LINE_END)
        word: Ptr = self.spelled.data
        end: Ptr = word + self.spelled.size
        while word < end:
            size = cast(Ptr, memchr(word, LINE_END, end - word)) - word
            Tally.keep(self, word, size, number)
            word += size + 1


@final
@cclass
class WordCounter(HotCounter):
    """Counts words, or whole lines, spelled by `rules`, or as they are if there are none."""

    def __init__(self, memory: Size, sink: Sink, rules: Any, lines: Flag) -> None:
        tally = Tally(memory, sink) if rules is None else _SpellingTally(memory, sink, rules)
        HotCounter.__init__(self, tally, lines)

    def end_line(self) -> None:
        """Say that the next window does not continue the last one's line."""
