"""Scans of UTF-8 text: where it may be cut, and what lines it has."""

from typing import Any

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.mapreduce.kernels.c_types import Flag, Ptr, Size, u8, u32
from cython.cimports.mapreduce.kernels.memory import start_of

STRIDE = declare(cython.const[Size], 256)  # bytes that one look may pass as ASCII


def read_character(at: Ptr, left: Size, character: cython.pointer[u32]) -> Size:
    """Decode one character from up to `left` bytes. Return its width, or 0 if it is invalid."""
    index: Size
    code: u32 = at[0]
    if code < 0x80:
        character[0] = code
        return 1
    width: Size = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    if code < 0xC2 or code > 0xF4 or width > left:
        return 0
    code &= 0x7F >> width
    for index in range(1, width):
        if at[index] & 0xC0 != 0x80:
            return 0
        code = code << 6 | at[index] & 0x3F
    least: u32 = 0x80 if width == 2 else 0x800 if width == 3 else 0x10000
    character[0] = code
    return width if least <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else 0


def is_utf8(view: memoryview | bytes) -> Flag:
    """Check text without making a `str`, which one emoji makes four times the size."""
    at: Size = 3
    text: Ptr = start_of(view)
    size: Size = len(view)
    # Each byte is judged by the three before it, so both ends are checked in a copy among zeros.
    ends: u8[13] = [0] * 13
    kept: Size = min(size, 3)
    memcpy(ends + 3, text, kept)
    memcpy(ends + 12 - kept, text + size - kept, kept)
    if _is_malformed(ends + 3, kept, True) or _is_malformed(ends + 12, 1, True):
        return False
    while at < size:
        count: Size = min(size - at, STRIDE)
        highest: u8 = _highest(text + at - 3, STRIDE + 3) if count == STRIDE else 255
        # Each call has a constant flag, and so is compiled by itself.
        if highest >= 0xE0 and _is_malformed(text + at, count, True):
            return False
        if 0x80 <= highest < 0xE0 and _is_malformed(text + at, STRIDE, False):
            return False
        at += count
    return True


@cfunc
@inline
@exceptval(check=False)
def _highest(text: Ptr, size: Size) -> u8:
    index: Size
    highest: u8 = 0
    for index in range(size):
        highest = max(highest, text[index])
    return highest


@cfunc
@inline
@exceptval(check=False)
def _is_malformed(text: Ptr, size: Size, has_long: Flag) -> Flag:
    """Say whether any byte cannot follow the three before it. The loop is vectorised.

    Without `has_long`, no character may have more than two bytes.
    """
    index: Size
    found: u8 = 0
    for index in range(size):
        byte: u8 = text[index]
        last: u8 = text[index - 1]
        must_continue: u8 = last >= 0xC0
        if has_long:
            must_continue |= (text[index - 2] >= 0xE0) | (text[index - 3] >= 0xF0)
            found |= (last == 0xE0) & (byte < 0xA0) | (last == 0xF0) & (byte < 0x90)  # overlong
            found |= (last == 0xED) & (byte > 0x9F) | (last == 0xF4) & (byte > 0x8F) | (byte > 0xF4)
        found |= must_continue ^ (byte & 0xC0 == 0x80) | (byte & 0xFE == 0xC0)
    return found


def find_word_cut(view: memoryview, least: Size) -> Size:
    """Return the first position from `least` on that follows a space, or -1."""
    character: u32 = 0
    at: Size
    text: Ptr = start_of(view)
    size: Size = len(view)
    for at in range(max(least - 3, 0), size):
        if 32 < text[at] < 0xC2:
            continue
        width: Size = read_character(text + at, size - at, address(character))
        is_space: Flag = width and cast(cython.Py_UCS4, character).isspace()
        if (
            is_space
            and at + width >= least
            and (character != 13 or _is_lone_return(text, at, size))
        ):
            return at + width
    return -1


def find_line_cut(view: memoryview, least: Size) -> Size:
    """Return the first position from `least` on that follows a line end, or -1."""
    text: Ptr = start_of(view)
    size: Size = len(view)
    at: Size = min(max(least - 1, 0), size)
    feed: Size = find_byte(text, at, size, 10)
    carriage_return: Size = find_byte(text, at, feed, 13)
    if carriage_return < feed and _is_lone_return(text, carriage_return, size):
        return carriage_return + 1
    return feed + 1 if feed < size else -1


@cfunc
@inline
@exceptval(check=False)
def _is_lone_return(text: Ptr, at: Size, size: Size) -> Flag:
    """Say whether the CR at `at` is known not to be half of a CRLF."""
    return at + 1 < size and text[at + 1] != 10


def count_lines(view: memoryview | bytes) -> Size:
    """Count the line ends: LF, CRLF and CR."""
    index: Size
    text: Ptr = start_of(view)
    left: Size = len(view) - 1
    lines: Size = left >= 0 and text[left] in (10, 13)
    while left > 0:
        # A count that fits in a byte lets the compiler do 16 bytes at once.
        found: u8 = 0
        for index in range(min(left, 240)):
            found += (text[index] == 10) | (text[index] == 13) & (text[index + 1] != 10)
        lines += found
        text += min(left, 240)
        left -= 240
    return lines


def split_lines(view: memoryview, errors: str | None, keep_ends: Flag) -> list[Any]:
    """Return the lines, decoded with the handler `errors`; with none, as bytes."""
    lines: list[Any] = []
    handler: bytes = (errors or "").encode()
    text: Ptr = start_of(view)
    size: Size = len(view)
    at: Size = 0
    feed: Size = -1
    carriage_return: Size = -1
    while at < size:
        if feed < at:
            feed = find_byte(text, at, size, 10)
        if carriage_return < at:
            carriage_return = find_byte(text, at, size, 13)
        end: Size = min(feed, carriage_return)
        after: Size = min(end + 1 + (feed == end + 1), size)
        line = cast(cython.p_char, text + at)
        length: Size = (after if keep_ends else end) - at
        lines.append(
            line[:length] if errors is None else PyUnicode_DecodeUTF8(line, length, handler)
        )
        at = after
    return lines


def find_byte(text: Ptr, at: Size, size: Size, byte: u8) -> Size:
    """Return where `byte` next occurs, or `size`."""
    found: Ptr = cast(Ptr, memchr(text + at, byte, size - at))
    return found - text if found else size
