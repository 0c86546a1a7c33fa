"""Splits regular CSV into cells, and gives a column of them as objects, lines or Arrow's buffers.

It judges nothing: text that is irregular in any way is declined, and left to the `csv` module.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.conversion import PyOS_string_to_double
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.string import memchr, memcpy, memmove, memset
from cython.cimports.mapreduce.kernels.c_types import (
    EACH_BYTE,
    PADDING,
    TOP_BIT,
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    count_bits,
    f64,
    i64,
    trailing_zeros,
    u8,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.combine.table import GOLDEN
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of

from mapreduce.kernels.text.lines import count_lines, is_utf8

BLOCK = declare(cython.const[Size], 64)
BLOCK_SPANS = declare(cython.const[Size], 66 * 8)  # the bytes of the most that a block may need
GATHER = declare(cython.const[u64], 0x0102040810204080)  # moves bit 0 of 8 bytes to the top byte
MOST_DIGITS = declare(cython.const[Size], 18)  # that always fit in 63 bits
TENS = declare(f64[19], [float(10**power) for power in range(19)])  # all are exact
RECENT_BITS = declare(cython.const[Size], 12)
recent_cells = declare(u64[12288])  # the first 8 bytes, the last 8 and the size of each
recent_strings = declare(list, [None] * (1 << RECENT_BITS))

Convert = Callable[[str], Any]


@final
@cclass
class Cells:
    """The cells of one window, row by row, without their quotes."""

    width = declare(Size, visibility="readonly")
    rows = declare(Size, visibility="readonly")
    line_count = declare(Size, visibility="readonly")
    empty_rows = declare(Size, visibility="readonly")
    text: Buffer  # a copy, which has padding, and in which doubled quotes are undone
    spans: Buffer
    delimiter: u8
    has_quotes: Flag
    may_join_lines: Flag

    def __init__(self, width: Size, delimiter: str, has_quotes: Flag, may_join_lines: Flag) -> None:
        self.width, self.delimiter = width, ord(delimiter)
        self.has_quotes, self.may_join_lines = has_quotes, may_join_lines
        self.text, self.spans = Buffer(), Buffer()

    def split(self, view: memoryview) -> Flag:
        """Take a window of under 2 GiB, and say whether it is regular. Call this once."""
        size: Size = len(view)
        self.text.reserve(size + 1 + BLOCK)
        self.text.append(start_of(view), size)
        text: Ptr = self.text.data
        if size and text[size - 1] not in (10, 13):
            self.text.append_byte(10)
        memset(text + self.text.size, 0, BLOCK)
        self.spans.reserve(2 * size)  # enough for most tables, which saves moving them
        has_quotes: Flag = self.has_quotes and memchr(text, 34, size) != NULL
        self.line_count = count_lines(self.text.view())
        is_plain: Flag = not has_quotes and self._find_plain_cells()
        return is_utf8(view) and (is_plain or self._find_cells(has_quotes))

    @cfunc
    @exceptval(-1)
    def _find_plain_cells(self) -> Flag:
        """Do as `_find_cells` where every line is a full row, with no branch for a cell."""
        row: Size
        self._cut_at_separators()
        text: Ptr = self.text.data
        width: Size = self.width
        self.rows = self.line_count
        is_regular: Flag = self.spans.size // 8 == self.rows * width
        for row in range(self.rows if is_regular else 0):
            first: Spans = cast(Spans, self.spans.data) + row * width
            last: Spans = first + width - 1
            is_regular &= text[last.end] == 10
            last.end -= last.end > last.start and text[last.end - 1] == 13
            is_regular &= last.end - first.start >= width  # or it has only separators
        return is_regular

    @cfunc
    @exceptval(-1)
    def _cut_at_separators(self) -> Done:
        index: Size
        at: Size = 0
        most: Size = 0  # of late, in a block; a loop that is always as long is well predicted
        cast(Spans, self.spans.data).start = 0
        while at < self.text.size:
            if self.spans.capacity - self.spans.size < BLOCK_SPANS:
                self.spans.reserve(BLOCK_SPANS)
            span: Spans = cast(Spans, self.spans.data + self.spans.size)
            ends: u64 = _separators(self.text.data + at, self.delimiter, 10)
            count: Size = count_bits(ends)
            most = max(most - (at % (64 * BLOCK) == 0), count)
            self.spans.size += count * cython.sizeof(Span)
            for index in range(most):
                span[index].end = at + trailing_zeros(ends | TOP_BIT)
                span[index + 1].start = span[index].end + 1
                ends &= ends - 1
            at += BLOCK

    @cfunc
    @exceptval(-1, check=False)
    def _find_cells(self, has_quotes: Flag) -> Done:
        """Note a span for each cell. Return 0 at a ragged row or a misplaced quote."""
        text: Ptr = self.text.data
        delimiter: u8 = self.delimiter
        width: Size = self.width
        at: Size = 0
        start: Size = 0  # of the next cell
        column: Size = 0
        filled: Size = 0  # not 0 once the row has a value
        self.spans.size = 0
        while at < self.text.size and column < width:
            self.spans.reserve(BLOCK_SPANS)
            span: Spans = cast(Spans, self.spans.data + self.spans.size)
            ends: u64 = _separators(text + at, delimiter, 13)
            while ends:
                end: Size = at + cast(u32, trailing_zeros(ends))
                ends &= ends - 1
                if end < start:  # in quotes, or the second half of a CRLF
                    continue
                if has_quotes and text[start] == 34:
                    end = self._unquote(start, span)
                    if end < 0:
                        return 0
                    filled |= (span.end - span.start) | (width == 1)
                else:
                    span[0] = Span(start, end)
                    filled |= end - start
                span, column, start = span + 1, column + 1, end + 1
                if text[end] == delimiter:
                    continue
                if text[end] == 13:
                    start += text[start] == 10
                if column != width and (filled or column > 1):
                    return 0
                if not filled:
                    span -= column
                    self.empty_rows += 1
                column = filled = 0
            self.spans.size = cast(Ptr, span) - self.spans.data
            at = max(at + BLOCK, start)
        self.rows = self.spans.size // cython.sizeof(Span) // width
        return column == 0

    @cfunc
    @exceptval(check=False)
    def _unquote(self, opening: Size, span: Spans) -> Size:
        """Note a quoted cell, and return where the separator after it is, or -1."""
        text: Ptr = self.text.data
        at: Size = opening + 1
        end: Size = at
        while True:
            quote: Ptr = cast(Ptr, memchr(text + at, 34, self.text.size - at))
            if not quote:
                return -1
            length: Size = quote - text - at
            if end < at:
                memmove(text + end, text + at, length)
            end, at = end + length, at + length + 1
            if text[at] != 34:
                break
            text[end] = 34
            end, at = end + 1, at + 1
        span[0] = Span(opening + 1, end)
        if not self.may_join_lines and _has_line_end(text + opening, end - opening):
            return -1
        return at if text[at] in (self.delimiter, 10, 13) else -1

    @cfunc
    @inline
    @exceptval(check=False)
    def _span(self, row: Size, column: Size) -> Span:
        return cast(Spans, self.spans.data)[row * self.width + column]

    def positions(self, view: memoryview) -> list[int]:
        """Return the line on which each row starts in `view`, which is the window."""
        row: Size
        text: Ptr = start_of(view)
        at: Size = 0
        line: Size = 0
        lines: list[int] = []
        for row in range(self.rows):
            while at < self._span(row, 0).start:
                line += text[at] == 10 or (text[at] == 13 and text[at + 1] != 10)
                at += 1
            lines.append(line)
        return lines

    def strings(self, column: Size) -> list[str]:
        row: Size
        return [self._shared_string(self._span(row, column)) for row in range(self.rows)]

    @cfunc
    @inline
    def _shared_string(self, span: Span) -> object:
        """Reuse the `str` of a short cell that was met lately, as in a column of categories."""
        size: Size = span.end - span.start
        cell: Ptr = self.text.data + span.start
        if not 0 < size <= 16:
            return self._string(span)
        low: u64 = _load(cell) << 8 * max(8 - size, 0)
        high: u64 = _load(cell + max(size - 8, 0)) << 8 * max(8 - size, 0)
        slot: Size = ((low * GOLDEN >> 32) + high) * GOLDEN >> 64 - RECENT_BITS
        known: cython.pointer[u64] = recent_cells + 3 * slot
        if (known[0] ^ low) | (known[1] ^ high) | (known[2] ^ size):
            recent_strings[slot] = self._string(span)
            known[0], known[1], known[2] = low, high, size
        return recent_strings[slot]

    @cfunc
    @inline
    def _string(self, span: Span) -> str:
        cell: cython.p_char = cast(cython.p_char, self.text.data + span.start)
        return PyUnicode_DecodeUTF8(cell, span.end - span.start, NULL)

    def numbers(self, column: Size, is_float: Flag, convert: Convert) -> list[Any]:
        """Return ints or floats. Cells that are not plainly spelt are left to `convert`."""
        row: Size
        number: Number
        values: list[Any] = []
        for row in range(self.rows):
            span: Span = self._span(row, column)
            if not _parse(self.text.data, span, is_float, address(number)):
                values.append(convert(self._string(span)))
            elif is_float:
                values.append(number.floating)
            else:
                values.append(number.integer)
        return values

    def number_buffers(self, column: Size, is_float: Flag, convert: Convert) -> list[Any]:
        """Return the same as Arrow's bitmap and values. Raise OverflowError past 64 bits."""
        row: Size = 0
        values = PyBytes_FromStringAndSize(NULL, 8 * self.rows)
        bitmap = PyBytes_FromStringAndSize(NULL, self.rows // 8 + 1)
        numbers: cython.pointer[Number] = cast(cython.pointer[Number], start_of(values))
        present: Ptr = start_of(bitmap)
        has_nulls: Flag = False
        memset(present, 255, len(bitmap))
        while (row := self._parse_from(row, column, is_float, numbers)) < self.rows:
            span: Span = self._span(row, column)
            value = convert(self._string(span)) if span.end > span.start else None
            if value is None:
                numbers[row].integer, has_nulls = 0, True
                present[row >> 3] ^= 1 << (row & 7)
            elif is_float:
                numbers[row].floating = value
            else:
                numbers[row].integer = value
            row += 1
        return [bitmap if has_nulls else None, values]

    @cfunc
    @exceptval(-1)
    def _parse_from(
        self, row: Size, column: Size, is_float: Flag, numbers: cython.pointer[Number]
    ) -> Size:
        """Parse from `row` on, and return the first that is not plainly spelt."""
        text: Ptr = self.text.data
        rows: Size = self.rows
        width: Size = self.width
        spans: Spans = cast(Spans, self.spans.data) + column
        while row < rows and _parse(text, spans[row * width], is_float, numbers + row):
            row += 1
        return row

    def string_buffers(self, column: Size) -> list[Any]:
        """Return a column as Arrow's bitmap, offsets and text."""
        offsets = PyBytes_FromStringAndSize(NULL, 4 * self.rows + 4)
        return [
            None,
            offsets,
            self._joined(column, 0, cast(cython.pointer[u32], start_of(offsets))),
        ]

    def lines(self, column: Size) -> memoryview:
        """Return a column as UTF-8, with a line feed after each cell."""
        return memoryview(self._joined(column, 1, NULL))[:-PADDING]

    @cfunc
    @inline
    def _joined(self, column: Size, gap: Size, offsets: cython.pointer[u32]) -> bytes:
        """Copy a column, with `gap` line feeds after each cell and `PADDING` after all."""
        row: Size
        rows: Size = self.rows
        width: Size = self.width
        spans: Spans = cast(Spans, self.spans.data) + column
        size: Size = gap * rows
        for row in range(rows):
            size += spans[row * width].end - spans[row * width].start
        joined: bytes = PyBytes_FromStringAndSize(NULL, size + PADDING)
        out: Ptr = start_of(joined)
        text: Ptr = self.text.data
        at: Size = 0
        for row in range(rows):
            span: Span = spans[row * width]
            length: Size = span.end - span.start
            memcpy(out + at, text + span.start, PADDING)
            if length > PADDING:
                memcpy(out + at, text + span.start, length)
            if offsets:
                offsets[row] = at
            out[at + length] = 10
            at += length + gap
        if offsets:
            offsets[self.rows] = at
        memset(out + at, 0, PADDING)
        return joined


def as_dicts(names: Sequence[str], columns: list[list[Any]]) -> list[dict[str, Any]]:
    """Return the rows of columns that are equally long."""
    row: Size
    index: Size
    keys: tuple[str, ...] = tuple(map(sys.intern, names))  # so a lookup compares no text
    blank: dict[str, Any] = dict.fromkeys(keys)  # a copy neither hashes nor grows
    records: list[dict[str, Any]] = []
    for row in range(len(columns[0])):
        record: dict[str, Any] = blank.copy()
        for index in range(len(keys)):
            record[keys[index]] = cast(list, columns[index])[row]
        records.append(record)
    return records


@cfunc
@inline
@exceptval(check=False)
def _load(at: Ptr) -> u64:
    word: u64 = 0
    memcpy(address(word), at, 8)
    return word


@cfunc
@inline
@exceptval(check=False)
def _separators(block: Ptr, delimiter: u8, other: u8) -> u64:
    """Return a bit for each of 64 bytes, set at a delimiter, a line feed or `other`."""
    flags: u8[64]
    index: Size
    mask: u64 = 0
    for index in range(64):
        flags[index] = (block[index] == delimiter) | (block[index] == 10) | (block[index] == other)
    for index in range(8):
        mask |= _load(flags + 8 * index) * GATHER >> 56 << 8 * index
    return mask


@cfunc
@exceptval(check=False)
def _has_line_end(text: Ptr, size: Size) -> Flag:
    return memchr(text, 10, size) != NULL or memchr(text, 13, size) != NULL


@cfunc
@inline
@exceptval(-1, check=False)
def _parse(text: Ptr, span: Span, is_float: Flag, number: cython.pointer[Number]) -> Done:
    """Parse a plainly spelt number. Return 0 if the cell is anything else."""
    is_negative: Size = text[span.start] == 45
    cell: Ptr = text + span.start + is_negative
    size: Size = cast(Size, span.end) - span.start - is_negative
    decimals: Size = -1  # with no point
    if size <= 0:
        return 0
    digits: i64 = (
        _short_digits(cell, size, address(decimals))
        if size <= 8
        else _long_digits(cell, size, address(decimals))
    )
    if not is_float:
        number.integer = (digits ^ -is_negative) + is_negative
        return digits >= 0 and decimals < 0
    if cast(u64, digits) >> 53 == 0:  # both are exact, so their quotient is correctly rounded
        number.floating = digits / TENS[max(decimals, 0)]
    elif not _parse_any_float(cell, size, address(number.floating)):
        return 0
    number.integer |= cast(u64, is_negative) << 63
    return 1


@cfunc
@exceptval(-1, check=False)
def _parse_any_float(cell: Ptr, size: Size, number: cython.pointer[f64]) -> Done:
    end: cython.p_char = NULL
    if not 48 <= cell[0] <= 57:
        return 0
    number[0] = PyOS_string_to_double(cast(cython.p_char, cell), address(end), NULL)
    return cast(Ptr, end) == cell + size


@cfunc
@inline
@exceptval(check=False)
def _short_digits(cell: Ptr, size: Size, decimals: cython.pointer[Size]) -> i64:
    """Do as `_long_digits` for up to 8 bytes, with no branch that depends on their number."""
    word: u64 = (_load(cell) ^ 48 * EACH_BYTE) << 64 - 8 * size
    others: u64 = (word + 118 * EACH_BYTE | word) & 128 * EACH_BYTE  # bytes that are over 9
    if others:
        point: Size = trailing_zeros(others) - 7
        if others & others - 1 or word >> point & 255 != 46 ^ 48 or size == 1:
            return -1
        before: u64 = (cast(u64, 1) << point) - 1
        word = (word & before) << 8 | word & ~before << 8
        decimals[0] = 7 - (point >> 3)
    # Neighbours are joined into numbers of two digits, then four, then eight.
    word = word * (10 << 8 | 1) >> 8 & cast(u64, 0x00FF00FF00FF00FF)
    word = word * (100 << 16 | 1) >> 16 & cast(u64, 0x0000FFFF0000FFFF)
    return word * (cast(u64, 10000) << 32 | 1) >> 32


@cfunc
@inline
@exceptval(check=False)
def _long_digits(cell: Ptr, size: Size, decimals: cython.pointer[Size]) -> i64:
    """Return digits with at most one point as a whole number, or else -1."""
    index: Size
    digits: i64 = 0
    if size > MOST_DIGITS:
        return -1
    for index in range(size):
        if 48 <= cell[index] <= 57:
            digits = 10 * digits + cell[index] - 48
        elif cell[index] == 46 and decimals[0] < 0:
            decimals[0] = size - index - 1
        else:
            return -1
    return digits
