"""Writes Python values as the text of a TSV row or of JSON."""

from typing import Any

import cython
from cython import address, cast, cfunc, declare
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    EACH_BYTE,
    Done,
    Flag,
    Ptr,
    Size,
    ascii_data,
    i64,
    is_ascii,
    trailing_zeros,
    u8,
    u64,
)
from cython.cimports.mapreduce.kernels.codec.values import fits_integer
from cython.cimports.mapreduce.kernels.memory import Buffer

from mapreduce.callbacks.output_fallbacks import as_field, as_json
from mapreduce.errors import RecordError, shorten

DEEPEST = declare(cython.const[cython.int], 24)  # the json module takes over, and finds cycles
JSON_ESCAPES = declare(list, [b"\\u%04x" % code for code in range(32)])
JSON_ESCAPES[8:14] = b"\\b", b"\\t", b"\\n", b"\\u000b", b"\\f", b"\\r"


def write_digits(at: Ptr, number: i64) -> Size:
    """Write a number in decimal, which takes up to 20 bytes, and return how many it took."""
    digits: u8[40]
    start: Size = 20
    rest: u64 = -cast(u64, number) if number < 0 else number
    while rest or start == 20:
        start -= 1
        digits[start] = 48 + rest % 10
        rest //= 10
    if number < 0:
        start -= 1
        digits[start] = 45
    memcpy(at, digits + start, 20)
    return 20 - start


def write_utf8(out: Buffer, text: Any) -> Done:
    try:
        # This handler gives a file name that is not UTF-8 its own bytes back.
        out.append_text(text if type(text) is str else str.__str__(text), "surrogateescape")
    except UnicodeEncodeError:
        raise RecordError(
            f"{shorten(text)} holds a lone surrogate, which UTF-8 cannot; write JSONL instead"
        ) from None


@cfunc
def _write_int(out: Buffer, number: object) -> Done:
    integer: i64 = 0
    if not fits_integer(number, address(integer)):
        return write_utf8(out, str(number))
    at: Ptr = out.extend(20)
    out.size -= 20 - write_digits(at, integer)


def write_row(out: Buffer, record: object) -> Done:
    start: Size = out.size
    _write_fields(out, record)
    out.size = max(out.size - 1, start)


@cfunc
def _write_fields(out: Buffer, value: Any) -> Done:
    """Write a field, or all those in nested tuples, with a tab after each."""
    start: Size = out.size
    if type(value) is int:
        _write_int(out, value)
    elif isinstance(value, tuple):
        for item in value:
            _write_fields(out, item)
        return 0
    else:
        write_field(out, value)
        _escape_field(out, start)
    out.append_byte(9)


def write_field(out: Buffer, value: Any) -> Done:
    """Write a table's field, not yet escaped or quoted."""
    if type(value) is str:
        write_utf8(out, value)
    elif type(value) is int:
        _write_int(out, value)
    elif isinstance(value, (list, dict, tuple)):
        write_json(out, value, 0)
    else:
        write_utf8(out, repr(value) if type(value) is float else as_field(value))


@cfunc
def _escape_field(out: Buffer, start: Size) -> Done:
    index: Size
    special: u8 = 0
    for index in range(start, out.size):
        special |= (out.data[index] <= 13) | (out.data[index] == 92)
    if special:
        field: bytes = out.data[start : out.size]
        out.size = start
        field = field.replace(b"\\", b"\\\\").replace(b"\t", b"\\t")
        out.append_bytes(field.replace(b"\n", b"\\n").replace(b"\r", b"\\r"))


def write_json(out: Buffer, value: Any, depth: cython.int) -> Done:
    """Write what `json.dumps(value, ensure_ascii=False)` would."""
    if type(value) is str:
        _write_json_str(out, value)
    elif type(value) is int:
        _write_int(out, value)
    elif type(value) is float and isfinite(value):
        write_utf8(out, repr(value))
    elif value is None or type(value) is bool:
        out.append_bytes(b"null" if value is None else b"true" if value else b"false")
    elif depth < DEEPEST and (type(value) is tuple or type(value) is list):
        _write_json_array(out, value, depth + 1)
    elif depth < DEEPEST and type(value) is dict and _has_text_keys(value):
        _write_json_object(out, value, depth + 1)
    else:
        out.append_text(as_json(value), "backslashreplace")


@cfunc
def _has_text_keys(value: dict[object, object]) -> Flag:
    for key in value:
        if type(key) is not str:
            return False
    return True


@cfunc
def _write_json_array(out: Buffer, items: Any, depth: cython.int) -> Done:
    out.append_byte(91)
    start: Size = out.size
    for item in items:
        if out.size > start:
            out.append_bytes(b", ")
        write_json(out, item, depth)
    out.append_byte(93)


@cfunc
def _write_json_object(out: Buffer, items: dict[str, object], depth: cython.int) -> Done:
    out.append_byte(123)
    start: Size = out.size
    for key, item in items.items():
        if out.size > start:
            out.append_bytes(b", ")
        _write_json_str(out, key)
        out.append_bytes(b": ")
        write_json(out, item, depth)
    out.append_byte(125)


@cfunc
def _write_json_str(out: Buffer, text: str) -> Done:
    if is_ascii(text):
        return write_json_text(out, ascii_data(text), len(text))
    try:
        encoded: bytes = text.encode()
    except UnicodeEncodeError:
        # This handler writes a lone surrogate just as JSON escapes it.
        return out.append_text(as_json(text), "backslashreplace")
    write_json_text(out, encoded, len(encoded))


def write_json_text(out: Buffer, text: Ptr, size: Size) -> Done:
    """Write UTF-8 as a JSON string."""
    index: Size
    written: Size = 0
    out.append_byte(34)
    while (index := written + _plain_prefix(text + written, size - written)) < size:
        out.append(text + written, index - written)
        if text[index] < 32:
            out.append_bytes(JSON_ESCAPES[text[index]])
        else:
            out.append_byte(92)
            out.append_byte(text[index])
        written = index + 1
    out.append(text + written, size - written)
    out.append_byte(34)


@cfunc
@cython.inline
@cython.exceptval(check=False)
def _plain_prefix(text: Ptr, size: Size) -> Size:
    """Return how many bytes come before the first that JSON escapes, testing eight at a time."""
    at: Size = 0
    word: u64 = 0
    while at + 8 <= size:
        memcpy(address(word), text + at, 8)
        quotes: u64 = word ^ 34 * EACH_BYTE
        slashes: u64 = word ^ 92 * EACH_BYTE
        # A subtraction sets a byte's top bit if the byte was below what is taken from it.
        below: u64 = (word - 32 * EACH_BYTE) | (quotes - EACH_BYTE) | (slashes - EACH_BYTE)
        found: u64 = below & ~word & 128 * EACH_BYTE
        if found:
            return at + trailing_zeros(found) // 8
        at += 8
    while at < size and text[at] >= 32 and text[at] not in (34, 92):
        at += 1
    return at
