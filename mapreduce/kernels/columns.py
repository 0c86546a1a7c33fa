"""Scans of columns of strings, as Arrow and Parquet lay them out."""

from typing import Any

import cython
from cython import NULL, address, cast, cfunc, exceptval, inline
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.machine import Flag, Ptr, Size, i64, u32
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
