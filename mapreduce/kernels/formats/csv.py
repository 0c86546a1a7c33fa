"""Scans of CSV text that starts with a row: where its rows end, and whether a header recurs."""

from cython import cclass, cfunc, exceptval, final, inline
from cython.cimports.libc.string import memcmp
from cython.cimports.mapreduce.kernels.c_types import Flag, Ptr, Size, u8
from cython.cimports.mapreduce.kernels.memory import start_of
from cython.cimports.mapreduce.kernels.text.lines import find_byte


@final
@cclass
class Scanner:
    """Follows quotes as the `csv` module does: one opens a field only at its start."""

    delimiter: u8
    has_quotes: Flag
    has_backslashes: Flag
    is_spaced: Flag

    def __init__(self, delimiter: str, quoting: str | None, is_spaced: Flag) -> None:
        self.delimiter, self.is_spaced = ord(delimiter), is_spaced
        self.has_quotes = quoting not in ("none", "escapes")
        self.has_backslashes = quoting == "backslash"

    def find_cut(self, view: memoryview | bytes, enough: Size) -> Size:
        """Return the first end of a row past `enough`, or else the last. The text ends a line."""
        text: Ptr = start_of(view)
        size: Size = len(view)
        at: Size = 0
        cut: Size = 0
        while at <= size:
            quote: Size = self._next_quote(text, at, size)
            end: Size = max(at, enough)
            while end < quote and text[end] not in (10, 13):
                end += 1
            if end + 2 < quote:
                return end + 1 + (text[end] == 13 and text[end + 1] == 10)
            end = quote
            while end > at and text[end - 1] not in (10, 13):
                end -= 1
            if end > at:
                cut = end
            if quote == size or cut > enough:
                break
            at = self._past_quote(text, quote, size)
        return cut

    def widest_row(self, view: memoryview | bytes) -> Size:
        """Count the fields of the row that has the most."""
        text: Ptr = start_of(view)
        size: Size = len(view)
        at: Size = 0
        fields: Size = 1
        most: Size = 1
        while at < size:
            fields = 1 if text[at] in (10, 13) else fields + (text[at] == self.delimiter)
            most = max(most, fields)
            at = self._past_quote(text, at, size) if text[at] == 34 and self.has_quotes else at + 1
        return most

    @cfunc
    @inline
    @exceptval(check=False)
    def _next_quote(self, text: Ptr, at: Size, size: Size) -> Size:
        return find_byte(text, at, size, 34) if self.has_quotes else size

    @cfunc
    @inline
    @exceptval(check=False)
    def _past_quote(self, text: Ptr, quote: Size, size: Size) -> Size:
        """Return the place after a quote, or after the one that closes it; past `size` if none."""
        start: Size = quote
        while self.is_spaced and start and text[start - 1] == 32:
            start -= 1
        if start and text[start - 1] not in (self.delimiter, 10, 13):
            return quote + 1
        at: Size = self._past_closing(text, quote + 1, size)
        while at < size and text[at] == 34:  # a doubled quote stands for one
            at = self._past_closing(text, at + 1, size)
        return at

    @cfunc
    @inline
    @exceptval(check=False)
    def _past_closing(self, text: Ptr, at: Size, size: Size) -> Size:
        if not self.has_backslashes:
            return find_byte(text, at, size, 34) + 1
        while at < size and text[at] != 34:
            at += 1 + (text[at] == 92)
        return at + 1


def ends_a_line(view: memoryview, ending: bytes) -> Flag:
    """Say whether a line may end with `ending`, which is not empty."""
    index: Size
    text: Ptr = start_of(view)
    wanted: Ptr = start_of(ending)
    length: Size = len(ending)
    first: u8 = wanted[0]
    last: u8 = wanted[length - 1]
    left: Size = len(view) - length
    while left > 0:
        # This test of many places at once is vectorised, and rules out nearly all.
        count: Size = min(left, 256)
        found: u8 = 0
        for index in range(count):
            end: Ptr = text + index + length - 1
            found |= (text[index] == first) & (end[0] == last) & (end[1] <= 13)
        for index in range(count if found else 0):
            if text[index + length] in (10, 13) and not memcmp(text + index, wanted, length):
                return True
        text += count
        left -= count
    return left == 0 and not memcmp(text, wanted, length)


def has_anagram(view: memoryview, line: bytes, cell: bytes, delimiter: u8) -> Flag:
    """Say whether a line may have the bytes of `line` in any order, and `cell` as a field."""
    index: Size
    text: Ptr = start_of(view)
    wanted: Ptr = start_of(cell)
    size: Size = len(view)
    length: Size = len(cell)
    total: Size = _line_sum(start_of(line), 0, len(line), len(line) << 16)
    first: u8 = wanted[0]
    last: u8 = wanted[length - 1]
    at: Size = 0
    while at < size - length:
        count: Size = min(size - length - at, 128)
        found: u8 = 0
        for index in range(at, at + count):  # vectorised, as in `ends_a_line`
            after: u8 = text[index + length]
            is_end: u8 = (after == delimiter) | (after == 34) | (after <= 13)
            found |= (text[index] == first) & (text[index + length - 1] == last) & is_end
        for index in range(at, at + count if found else at):
            is_cell: Flag = text[index] == first and not memcmp(text + index, wanted, length)
            if is_cell and _line_sum(text, index, size, total) == total:
                return True
        at += count
    return size > 0 and _line_sum(text, size - 1, size, total) == total


@cfunc
@exceptval(check=False)
def _line_sum(text: Ptr, at: Size, size: Size, most: Size) -> Size:
    """Sum the squares of the bytes of the line around `at`, until that exceeds `most`."""
    total: Size = 0
    before: Size = at - 1
    while before >= 0 and total <= most and text[before] not in (10, 13):
        total += _square(text[before])
        before -= 1
    while at < size and total <= most and text[at] not in (10, 13):
        total += _square(text[at])
        at += 1
    return total


@cfunc
@inline
@exceptval(check=False)
def _square(byte: Size) -> Size:
    """Spaces, quotes and the bytes of a BOM count for nothing."""
    return 0 if byte in (32, 34, 0xEF, 0xBB, 0xBF) else byte * byte
