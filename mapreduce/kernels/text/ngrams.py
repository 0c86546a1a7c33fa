"""Word count's map step under `--ngrams`."""

from typing import Any

import cython
from cython import NULL, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.mapreduce.kernels.c_types import (
    PADDING,
    Done,
    Flag,
    Ptr,
    Size,
    Span,
    Spans,
    u8,
    u32,
)
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.records import Sink
from cython.cimports.mapreduce.kernels.text.normalize import TokenNormalizer
from cython.cimports.mapreduce.kernels.text.tokenise import Tokeniser

from mapreduce.errors import TooLarge

SPACE = declare(cython.const[u8], 32)


@final
@cclass
class NgramCounter(Tokeniser):
    """Counts runs of `length` words within a line.

    The normalised words are laid out with one space after each, so an n-gram is just a span.
    """

    hash_combiner: HashCombiner
    token_normalizer: TokenNormalizer
    length: Size
    limit: Size
    words: Buffer
    starts: Buffer  # a u32 for each word: where it starts in `words`
    in_line: Size  # words so far in the current line
    grams: Span[512]
    pending: Size

    def __init__(self, memory: Size, sink: Sink, rules: Any, length: Size, limit: Size) -> None:
        Tokeniser.__init__(self, False)
        self.hash_combiner, self.token_normalizer = (
            HashCombiner(memory, sink, min(length, 4)),
            TokenNormalizer(rules),
        )
        self.length, self.limit = length, limit
        self.words, self.starts = Buffer(), Buffer()

    @cfunc
    @exceptval(-1)
    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        index: Size
        if not count:
            return 0
        size: Size = spans[count - 1].end - spans[0].start
        all_final: Flag = self.token_normalizer.is_all_final(text + spans[0].start, size)
        for index in range(count):
            token: Ptr = text + spans[index].start
            size = spans[index].end - spans[index].start
            self._skip_gap(text, spans[index].start)
            if all_final or self.token_normalizer.is_final(token, size):
                self._add_final(token, size)
            else:
                self._add_normalized(token, size)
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
    def _add_final(self, token: Ptr, size: Size) -> Done:
        at: Ptr = _extend(self.words, size + 1)
        if size <= PADDING:
            memcpy(at, token, PADDING)
        else:
            memcpy(at, token, size)
        at[size] = SPACE
        self._add_word(at - self.words.data, self.words.size - 1)

    @cfunc
    @exceptval(-1)
    def _add_normalized(self, token: Ptr, size: Size) -> Done:
        start: Size = self.words.size
        self.token_normalizer.normalize(token, size, self.words, SPACE)
        while start < self.words.size:
            space = memchr(self.words.data + start, SPACE, self.words.size - start)
            end: Size = cast(Ptr, space) - self.words.data
            self._add_word(start, end)
            start = end + 1

    @cfunc
    @inline
    @exceptval(-1)
    def _add_word(self, start: Size, end: Size) -> Done:
        newest = cast(cython.pointer[u32], _extend(self.starts, 4))
        newest[0] = start
        self.in_line += 1
        # Written even if the line is too short so far, which spares a branch that is hard to guess.
        self.grams[self.pending] = Span(newest[1 - min(self.in_line, self.length)], end)
        self.pending += self.in_line >= self.length
        if self.pending == BATCH:
            self._count_pending()

    @cfunc
    @exceptval(-1)
    def _count_pending(self) -> Done:
        self.hash_combiner.add(self.words.data, self.grams, NULL, self.pending)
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
        self.hash_combiner.drain()


@cfunc
@inline
def _extend(buffer: Buffer, size: Size) -> Ptr:
    if buffer.size + size + PADDING > buffer.capacity:
        buffer.reserve(size)
    buffer.size += size
    return buffer.data + buffer.size - size


@cfunc
@inline
def _is_space(byte: u8) -> Flag:
    return 9 <= byte <= 13 or 28 <= byte <= 32
