"""Estimates of what UTF-8 text will take as Python objects, before any is made."""

import cython
from cython import address, cfunc, declare, exceptval, inline
from cython.cimports.mapreduce.kernels.c_types import Flag, Ptr, Size, u8
from cython.cimports.mapreduce.kernels.memory import start_of

# In CPython, with the room that containers keep for growth.
LIST = declare(cython.const[cython.int], 96)
DICT = declare(cython.const[cython.int], 160)
ITEM = declare(cython.const[cython.int], 10)
ENTRY = declare(cython.const[cython.int], 32)
NUMBER = declare(cython.const[cython.int], 32)
STRING = declare(cython.const[cython.int], 56)


def size_as_str(view: memoryview) -> Size:
    """Every character of a `str` is as wide as its widest."""
    at: Size
    text: Ptr = start_of(view)
    size: Size = len(view)
    characters: Size = 0
    highest: u8 = 0
    for at in range(size):
        characters += text[at] & 0xC0 != 0x80
        highest = max(highest, text[at])
    return characters * _width(highest)


def size_as_json(view: memoryview) -> Size:
    """Estimate the size of the values in lines of JSON, which need not be valid."""
    text: Ptr = start_of(view)
    size: Size = len(view)
    total: Size = 0
    at: Size = 0
    in_number: Flag = False
    while at < size:
        byte: u8 = text[at]
        at += 1
        is_digit: Flag = 48 <= byte <= 57 or byte == 46
        if is_digit:
            total += 0 if in_number else NUMBER
        elif byte == 34:
            total += _string_size(text, address(at), size)
        else:
            total += _mark_size(byte)
        in_number = is_digit
    return total


@cfunc
@inline
@exceptval(check=False)
def _mark_size(byte: u8) -> Size:
    if byte == 91:
        return LIST
    if byte == 123:
        return DICT
    return ITEM if byte == 44 else ENTRY if byte == 58 else 0


@cfunc
@exceptval(check=False)
def _string_size(text: Ptr, position: cython.pointer[Size], size: Size) -> Size:
    """Measure the string whose first character is at `position`, and move that past its end."""
    at: Size = position[0]
    characters: Size = 0
    width: Size = 1
    while at < size and text[at] not in (34, 10, 13):
        characters += text[at] & 0xC0 != 0x80
        width = max(width, _width(text[at]))
        if text[at] == 92 and at + 5 < size and text[at + 1] == 117:  # \uXXXX
            width = max(width, _escaped_width(text[at + 2], text[at + 3]))
            at += 5
        elif text[at] == 92:
            at += 1
        at += 1
    position[0] = at + 1
    return STRING + characters * width


@cfunc
@inline
@exceptval(check=False)
def _width(first_byte: u8) -> Size:
    return 4 if first_byte >= 0xF0 else 2 if first_byte >= 0xC4 else 1


@cfunc
@inline
@exceptval(check=False)
def _escaped_width(first_digit: u8, second_digit: u8) -> Size:
    if first_digit in (68, 100) and second_digit >= 56:  # from D8 on: half of a surrogate pair
        return 4
    return 1 if first_digit == 48 and second_digit == 48 else 2
