"""Word count's map step under `--ngrams`."""

from collections.abc import Iterable
from typing import Any

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.mapreduce.kernels.c_types import (
    EACH_BYTE,
    PADDING,
    Done,
    Flag,
    Ptr,
    Size,
    Span,
    Spans,
    is_ascii,
    u8,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.text.normalize import TokenNormalizer
from cython.cimports.mapreduce.kernels.text.tokenise import Tokeniser

from mapreduce.errors import TooLarge

COPIED = declare(cython.const[Size], 48)  # at once; the tokeniser leaves as many to read
LONG_WORD = declare(cython.const[Size], 1 << 12)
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

    def __init__(self, combiner: HashCombiner, rules: Any, length: Size, limit: Size) -> None:
        Tokeniser.__init__(self, False)
        self.hash_combiner, self.token_normalizer = combiner, TokenNormalizer(rules)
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
        if all_final:
            self._add_all_final(text, spans, count, size)
        for index in range(0 if all_final else count):
            token: Ptr = text + spans[index].start
            size = spans[index].end - spans[index].start
            self._skip_gap(text, spans[index].start)
            if self.token_normalizer.is_final(token, size):
                self._add_final(token, size)
            else:
                self._add_normalized(token, size)
        self._flush()

    @cfunc
    @exceptval(-1)
    def _add_all_final(self, text: Ptr, spans: Spans, count: Size, size: Size) -> Done:
        """Do as `_skip_gap` and `_add_final` for a batch of `size` bytes, with hardly a branch."""
        index: Size
        self._skip_gap(text, spans[0].start)
        self.words.reserve(size + 1 + COPIED)
        newest = cast(cython.pointer[u32], _extend(self.starts, 4 * count))
        words: Ptr = self.words.data
        at: Size = self.words.size
        in_line: Size = self.in_line
        length: Size = self.length
        gram: Spans = self.grams
        end: Size = spans[0].start
        for index in range(count):
            span: Span = spans[index]
            in_line = (in_line & _has_line_end(text + end, span.start - end) - 1) + 1
            end, size = span.end, span.end - span.start
            memcpy(words + at, text + span.start, COPIED)
            if size > COPIED:
                memcpy(words + at, text + span.start, size)
            words[at + size], newest[index] = SPACE, at
            gram[0] = Span(newest[index + 1 - min(in_line, length)], at + size)
            gram += in_line >= length
            at += size + 1
        self.words.size, self.in_line, self.pending = at, in_line, gram - self.grams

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

    def add_lines(self, lines: Iterable[Iterable[str]]) -> None:
        """Take the words of whole lines, which a pattern has found. Empty ones do not count."""
        word: str
        for words in lines:
            for word in words:
                if word:
                    self._add_text(word)
            self.in_line = 0
        self._flush()

    @cfunc
    @inline
    @exceptval(-1)
    def _add_text(self, word: str) -> Done:
        start: Size = self.words.size
        if len(word) == 1 and is_ascii(word):
            _extend(self.words, 1)[0] = cast(u8, ord(word))
        else:
            self.words.append_text(word, "strict")
        _extend(self.words, 1)[0] = SPACE
        self._add_word(start, self.words.size - 1)
        if self.pending == BATCH - 1 or self.words.size - start > LONG_WORD:
            self._flush()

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


@cfunc
@inline
@exceptval(check=False)
def _has_line_end(spaces: Ptr, size: Size) -> Size:
    """Return 1 if ASCII white space holds a line end, and else 0."""
    eight: u64 = 0
    found: u64 = 0
    while size > 0:
        memcpy(address(eight), spaces, 8)
        # The lowest byte that is flagged is zero for sure, so bytes past the end do no harm.
        zeros: u64 = (eight ^ 10 * EACH_BYTE) - EACH_BYTE | (eight ^ 13 * EACH_BYTE) - EACH_BYTE
        found |= zeros & 128 * EACH_BYTE >> 8 * max(8 - size, 0)
        spaces, size = spaces + 8, size - 8
    return found != 0
