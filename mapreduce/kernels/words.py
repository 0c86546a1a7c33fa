"""Word count's map step: from windows of text to counts of words, lines or n-grams."""

from typing import Any

import cython
from cython import NULL, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.mapreduce.kernels.hot import HotKeys
from cython.cimports.mapreduce.kernels.machine import (
    PADDING,
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    u32,
)
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.records import Sink
from cython.cimports.mapreduce.kernels.spelling import Speller
from cython.cimports.mapreduce.kernels.table import BATCH
from cython.cimports.mapreduce.kernels.tally import Tally
from cython.cimports.mapreduce.kernels.tokenise import Tokeniser

from mapreduce.errors import TooLarge

LINE_END = declare(cython.const[cython.uchar], 10)
SPACE = declare(cython.const[cython.uchar], 32)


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
class WordCounter(Tokeniser):
    """Counts words, or whole lines, spelled by `rules`, or as they are if there are none."""

    counts: HotKeys

    def __init__(self, memory: Size, sink: Sink, rules: Any, lines: Flag) -> None:
        Tokeniser.__init__(self, lines)
        tally = Tally(memory, sink) if rules is None else _SpellingTally(memory, sink, rules)
        self.counts = HotKeys(tally)

    @cfunc
    @exceptval(-1)
    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        self.counts.add(text, spans, count)

    def end_line(self) -> None:
        """Say that the next window does not continue the last one's line."""

    def finish(self) -> None:
        self.counts.drain()


@final
@cclass
class NgramCounter(Tokeniser):
    """Counts runs of `length` words within a line.

    The spelled words are laid out with one space after each, so that an n-gram is just a span.
    """

    tally: Tally
    speller: Speller
    length: Size
    limit: Size
    words: Buffer
    starts: Buffer  # a u32 for each word: where it starts in `words`
    in_line: Size  # words so far in the current line
    grams: Span[512]
    pending: Size

    def __init__(self, memory: Size, sink: Sink, rules: Any, length: Size, limit: Size) -> None:
        Tokeniser.__init__(self, False)
        self.tally, self.speller = Tally(memory, sink), Speller(rules)
        self.length, self.limit = length, limit
        self.words, self.starts = Buffer(), Buffer()

    @cfunc
    @exceptval(-1)
    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        index: Size
        for index in range(count):
            self._skip_gap(text, spans[index].start)
            self._add_token(text + spans[index].start, spans[index].end - spans[index].start)
        self._flush()

    @cfunc
    @inline
    @exceptval(-1)
    def _skip_gap(self, text: Ptr, at: Size) -> Done:
        """Start a new line if the spaces before `at` hold a line end."""
        while at and text[at - 1] <= SPACE and _is_space(text[at - 1]):
            at -= 1
            if text[at] in (10, 13):
                self.in_line = 0
                break

    def feed(self, window: memoryview | bytes) -> None:
        Tokeniser.feed(self, window)
        self._skip_gap(start_of(window), len(window))

    @cfunc
    @inline
    @exceptval(-1)
    def _add_token(self, token: Ptr, size: Size) -> Done:
        start: Size = self.words.size
        if self.speller.is_final(token, size):
            at: Ptr = self.words.extend(size + 1)
            if size <= PADDING:
                memcpy(at, token, PADDING)
            else:
                memcpy(at, token, size)
            at[size] = SPACE
            return self._add_word(start, start + size)
        self.speller.respell(token, size, self.words, SPACE)
        while start < self.words.size:
            space = memchr(self.words.data + start, SPACE, self.words.size - start)
            end: Size = cast(Ptr, space) - self.words.data
            self._add_word(start, end)
            start = end + 1

    @cfunc
    @inline
    @exceptval(-1)
    def _add_word(self, start: Size, end: Size) -> Done:
        newest = cast(cython.pointer[u32], self.starts.extend(4))
        newest[0] = start
        self.in_line += 1
        if self.in_line >= self.length:
            self.grams[self.pending] = Span(newest[1 - self.length], end)
            self.pending += 1
            if self.pending == BATCH:
                self._count_pending()

    @cfunc
    @exceptval(-1)
    def _count_pending(self) -> Done:
        self.tally.add(self.words.data, self.grams, NULL, self.pending)
        self.pending = 0

    @cfunc
    @exceptval(-1)
    def _flush(self) -> Done:
        """Count the n-grams so far, and keep only the words that later ones can start with."""
        index: Size
        self._count_pending()
        kept: Size = min(self.in_line, self.length - 1)
        starts = cast(cython.pointer[u32], self.starts.data)
        first: Size = self.starts.size // 4 - kept
        dropped: Size = starts[first] if kept else self.words.size
        for index in range(kept):
            starts[index] = starts[first + index] - dropped
        self.starts.size = 4 * kept
        self.words.size -= dropped
        memmove(self.words.data, self.words.data + dropped, self.words.size)
        if self.words.size > self.limit + 1:
            raise TooLarge(self.words.size)

    def end_line(self) -> None:
        self.in_line = 0

    def finish(self) -> None:
        self.tally.drain()


@cfunc
@inline
def _is_space(byte: cython.uchar) -> Flag:
    return 9 <= byte <= 13 or 28 <= byte <= 32
