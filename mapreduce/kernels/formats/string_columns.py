"""Scans of columns of strings, as Arrow and Parquet lay them out."""

from typing import Any

import cython
from cython import NULL, address, cast, cfunc, exceptval, inline
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import Flag, Ptr, Size, i64, u32
from cython.cimports.mapreduce.kernels.memory import start_of


def as_lines(values: Any) -> memoryview:
    """Return a valid Arrow array of strings as UTF-8, a line for each. A null is an empty line."""
    index: Size
    if not len(values):
        return memoryview(b"")
    bitmap, bounds, data = values.buffers()
    present: Ptr = start_of(bitmap) if values.null_count else NULL
    offsets: Ptr = start_of(bounds)
    text: Ptr = start_of(data or b"")
    is_wide: Flag = str(values.type) == "large_string"
    first: Size = values.offset
    last: Size = first + len(values)
    most: Size = _offset(offsets, last, is_wide) - _offset(offsets, first, is_wide) + last - first
    lines = PyBytes_FromStringAndSize(NULL, most)
    out: Ptr = start_of(lines)
    size: Size = 0
    for index in range(first, last):
        if not present or present[index >> 3] >> (index & 7) & 1:
            start: Size = _offset(offsets, index, is_wide)
            length: Size = _offset(offsets, index + 1, is_wide) - start
            memcpy(out + size, text + start, length)
            size += length
        out[size] = 10
        size += 1
    return memoryview(lines)[:size]


@cfunc
@inline
@exceptval(check=False)
def _offset(offsets: Ptr, index: Size, is_wide: Flag) -> Size:
    if is_wide:
        return cast(cython.pointer[i64], offsets)[index]
    return cast(cython.pointer[u32], offsets)[index]


def longest_entry(view: memoryview) -> Size:
    """Measure the longest string of a Parquet dictionary, in which each follows its size."""
    size: u32 = 0
    longest: u32 = 0
    at: Size = 0
    entries: Ptr = start_of(view)
    end: Size = len(view)
    while at + 4 <= end:
        memcpy(address(size), entries + at, 4)
        longest = max(longest, size)
        at += 4 + cast(Size, size)
    return longest


def longest_list(view: memoryview, width: Size, count: Size) -> Size:
    """Count the values of the longest row in `count` repetition levels of `width` bits, up to 8.

    They come as runs of one level and groups of eight packed ones. A level of 0 starts a row.
    """
    index: Size
    levels: Ptr = start_of(view)
    end: Size = len(view)
    at: Size = 0
    length: Size = 0
    longest: Size = 0
    while at < end and count > 0:
        header: Size = _varint(levels, address(at), end)
        is_packed: Flag = header & 1
        size: Size = (header >> 1) * width if is_packed else 1
        many: Size = min((header >> 1) * (8 if is_packed else 1), count)
        if at + size > end:
            break
        for index in range(many):
            goes_on: Flag = (
                _is_set(levels + at, index * width, width) if is_packed else levels[at] > 0
            )
            length = length + 1 if goes_on else 1
            longest = max(longest, length)
        at, count = at + size, count - many
    return longest


@cfunc
@exceptval(check=False)
def _varint(data: Ptr, at: cython.pointer[Size], end: Size) -> Size:
    number: Size = 0
    shift: Size = 0
    while at[0] < end and shift < 35:
        number |= cast(Size, data[at[0]] & 127) << shift
        at[0] += 1
        shift += 7
        if data[at[0] - 1] < 128:
            break
    return number


@cfunc
@inline
@exceptval(check=False)
def _is_set(data: Ptr, first: Size, width: Size) -> Flag:
    """Say whether any of `width` bits is set."""
    bit: Size
    found: Size = 0
    for bit in range(first, first + width):
        found |= data[bit >> 3] >> (bit & 7) & 1
    return found != 0
