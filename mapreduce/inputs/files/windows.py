"""Cuts UTF-8 text into windows that hold only whole words, lines or rows."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from mapreduce.errors import Error
from mapreduce.kernels.text.lines import count_lines, find_line_cut, find_word_cut, split_lines
from mapreduce.resources.budget import explain_too_large
from mapreduce.resources.sizes import GIB, MIB
from mapreduce.storage import store_of
from mapreduce.storage.store import InputFile

Peek = Callable[[int, int], memoryview]  # (offset, size) to that many bytes; fewer at the end
MOST_MEASURED = GIB + MIB  # of a record that is too large; no budget would allow more
_LOOK_BEHIND = 4  # whether a place is a cut depends on up to a character before it


class Cuts(Enum):
    """Where text may be cut."""

    WORDS = auto()
    LINES = auto()
    PHRASES = auto()  # between tasks at line ends; within one, at words as well


def is_mid_line(data: memoryview, cuts: Cuts | None) -> bool:
    """Say whether the window after `data` must go to the same task."""
    return cuts is Cuts.PHRASES and bytes(data[-1:]) not in b"\r\n"


class Window(NamedTuple):
    """A range of a file's text that starts and ends at a cut, and is parsed at once."""

    data: memoryview
    file: InputFile
    offset: int
    lines_before: int | None  # None in a plain file, where they are counted only for an error
    header: object = None  # what the reader learned from the start of the file

    def place(self, line: int) -> Place:
        return Place(self.file, self.offset, self.lines_before, line)

    def between(self, low: int, high: int) -> Window:
        """Return the text from the offset `low` up to `high`, which are cuts."""
        before, lines = max(low - self.offset, 0), self.lines_before
        data = self.data[before : max(high - self.offset, 0)]
        if before and data and lines is not None:
            lines += count_lines(self.data[:before])
        return self._replace(data=data, offset=self.offset + before, lines_before=lines)

    def line_starts(self) -> list[int]:
        return list(accumulate(map(len, split_lines(self.data, None, True)), initial=self.offset))


class Place(NamedTuple):
    """A line, given as a window and how far into it."""

    file: InputFile
    offset: int
    lines_before: int | None
    line: int

    def __str__(self) -> str:
        return f"{self.file.name}, line {self.number()}"

    @property
    def path(self) -> str:
        return self.file.name

    def number(self) -> int:
        before = self.lines_before
        if before is None:
            before = count_lines_between(self.file, 0, self.offset)
        return before + self.line + 1


class BrokenStream(Exception):
    """A stream cannot be read further. The cutter adds the line at which it broke off."""


class Cutter(NamedTuple):
    """Cuts a file or a stream into windows, and refuses a word or line that is too long."""

    cuts: Cuts
    size: int  # of a window, which goes on to the next cut
    limit: int  # the largest word or line

    def of_stream(self, file: InputFile, peek: Peek) -> Iterator[Window]:
        return self._cut(file, peek, 0, 1 << 62, lines=0)

    def of_range(self, file: InputFile, start: int, end: int) -> Iterator[Window]:
        """Yield a plain file from the first cut at or after `start` to the first from `end` on."""
        if start == 0 and end == file.size and end <= min(self.size, self.limit):
            # There may be millions of small files, and they need no search for a cut.
            return iter(_without_bom(store_of(file.path).read_input(file, 0, end), file, 0, 0))
        peek = _peeker(file)
        start = self._next_cut(peek, start, end) if start else 0
        return self._cut(file, peek, start, end, lines=None)

    def _cut(
        self, file: InputFile, peek: Peek, at: int, end: int, lines: int | None
    ) -> Iterator[Window]:
        mid_line = False
        while at < end or mid_line:
            try:
                data, is_last = self._window(peek, at, max(min(self.size, end - at), 1))
            except _Oversized as record:
                place = Place(file, at, lines, record.line)
                raise Error(f"{explain_too_large(record.size)}\nat {place}") from None
            except BrokenStream as reason:
                place = Place(file, at, lines, count_lines(peek(at, 1 << 62)))
                raise Error(f"{place}: {reason}") from None
            yield from _without_bom(data, file, at, lines)
            if is_last:
                return
            at += len(data)
            lines = None if lines is None else lines + count_lines(data)
            mid_line = is_mid_line(data, self.cuts)

    def _window(self, peek: Peek, at: int, least: int) -> tuple[memoryview, bool]:
        """Return the text from `at` to the first cut `least` bytes on, and if it is the last."""
        size = usual = least + self.size // 16 + _LOOK_BEHIND
        most = self.size + self.limit + 2 * _LOOK_BEHIND
        while True:
            view = peek(at, size)
            cut = self._find(view, least)
            if cut < 0 and self.cuts is Cuts.PHRASES and len(view) == size:
                cut = find_word_cut(view, max(least, min(self.size, size // 2)))
            if cut >= 0 or len(view) < size or size == most:
                break
            size = min(4 * size, most)
        data = view[:cut] if cut >= 0 else view
        if size > usual and len(data) > self.limit:
            self._check_size(peek, at, data, least)
        return data, cut < 0

    def _check_size(self, peek: Peek, at: int, data: memoryview, least: int) -> None:
        """Refuse the word or line that runs past `least`, if it is over the limit."""
        finder = self if self.cuts is Cuts.LINES else self._replace(cuts=Cuts.WORDS)
        start = 0
        while 0 <= (cut := finder._find(data[: least + 1], start + 1)) < least:
            start = cut
        if len(data) - start > self.limit + _LOOK_BEHIND:
            line = count_lines(data[:start])
            end = at + len(data)
            with suppress(BrokenStream):
                end = finder._next_cut(peek, end - _LOOK_BEHIND, at + start + MOST_MEASURED)
            raise _Oversized(end - at - start, line)

    def _next_cut(self, peek: Peek, at: int, end: int) -> int:
        """Return the first cut from `at` on, giving up at `end` or at the end of the text."""
        step = self.size // 16 + 1
        while at < end:
            behind = min(at, _LOOK_BEHIND)
            view = peek(at - behind, step + 2 * _LOOK_BEHIND)
            if (cut := self._find(view, behind)) >= 0:
                return at - behind + cut
            if len(view) < step + 2 * _LOOK_BEHIND:
                return at - behind + len(view)
            at, step = at + step, self.size
        return end

    def _find(self, view: memoryview, least: int) -> int:
        find = find_word_cut if self.cuts is Cuts.WORDS else find_line_cut
        return int(find(view, least))


def _without_bom(data: memoryview, file: InputFile, at: int, lines: int | None) -> list[Window]:
    """Return the window that `data` makes without the file's BOM, unless that is empty."""
    if at == 0 and bytes(data[:3]) == codecs.BOM_UTF8:
        data, at = data[3:], 3
    return [Window(data, file, at, lines)] if data else []


class _Oversized(Exception):
    def __init__(self, size: int, line: int) -> None:
        self.size, self.line = size, line


def _peeker(file: InputFile) -> Peek:
    read, end = store_of(file.path).read_input, file.size or 0
    return lambda offset, size: read(file, offset, max(min(size, end - offset), 0))


def count_lines_between(file: InputFile, start: int, end: int) -> int:
    peek = _peeker(file)
    lines = 0
    for at in range(start, end, MIB):
        # Overlap by a byte, so that a CRLF is never counted in halves.
        view = peek(max(at - 1, 0), min(MIB, end - at) + (at > 0))
        lines += count_lines(view) - (at > 0 and view[0] in b"\r\n")
    return lines
