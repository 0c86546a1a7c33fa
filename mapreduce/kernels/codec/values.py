"""The encoding of values. Common types are written directly; a value with any other is pickled.

A value is a tag byte, then for text, bytes and containers a size (`u8`, or 255 and a `u32`), then
its contents. Types are matched exactly, so a subclass comes back as itself. A time or datetime is
followed by its zone. An instance of a simple class is its pickled class, then its fields.
"""

import sys
from collections.abc import Callable
from datetime import UTC
from importlib import import_module
from typing import Any

import cython
from cython import address, cast, cfunc, declare, inline
from cython.cimports.cpython.list import PyList_New, PyList_SET_ITEM
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.cpython.object import PyObject_GenericSetAttr
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.cpython.tuple import PyTuple_New, PyTuple_SET_ITEM
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    Done,
    Flag,
    Ptr,
    Size,
    ascii_data,
    f64,
    i64,
    is_ascii,
    new_text,
    u8,
    u32,
)
from cython.cimports.mapreduce.kernels.codec.moments import (
    BIG_INTEGER,
    DATE,
    DATETIME,
    DECIMAL,
    FIELDS,
    TIME,
    UUID,
    ZONE,
    moment_size,
    moment_tag,
    read_moment,
    write_moment,
)
from cython.cimports.mapreduce.kernels.codec.values import (
    ASCII,
    BYTES,
    DICT,
    FALSE,
    FLOAT,
    INT32,
    INT64,
    LIST,
    NONE,
    ORIGINAL,
    PARTIAL_SUM,
    PICKLED,
    TEXT,
    TRUE,
    TUPLE,
)
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of

from mapreduce.callbacks.aggregates import PartialSum
from mapreduce.callbacks.layouts import Dumper, Loader, zone_key, zone_of
from mapreduce.errors import TooLarge

DEEPEST = declare(
    cython.const[cython.int], 24
)  # anything deeper may be a cycle, which pickle takes
_UTC = declare(object, UTC)
_TYPE_HASH = declare(object, type.__hash__)
_decimal = declare(object, None)  # the class, once a value has needed it
_uuid = declare(object, None)  # likewise
_unknown_safety = declare(object, None)  # which all but a few UUIDs have
_zone_info = declare(object, None)
_new_object = declare(object, object.__new__)


def write_integer(at: Ptr, number: i64) -> Size:
    if 0 <= number < INT32:
        at[0] = number
        return 1
    memcpy(at + 1, address(number), 8)
    at[0] = INT32 if number == cast(int32_t, number) else INT64
    return 5 if at[0] == INT32 else 9


def write_float(at: Ptr, number: f64) -> Size:
    at[0] = FLOAT
    memcpy(at + 1, address(number), 8)
    return 9


def write_sum(out: Buffer, total: f64, error: f64) -> Done:
    """Write a sum of floats, with its rounding error if it has one."""
    at: Ptr = out.extend(9)
    write_float(at, total)
    if error != 0 and isfinite(error):
        at[0] = PARTIAL_SUM
        out.append(cast(Ptr, address(error)), 8)


def read_sum(at: Ptr, total: cython.pointer[f64], error: cython.pointer[f64]) -> Flag:
    """Read a value if it is a float or a sum of floats, and say whether it was."""
    error[0] = 0
    if at[0] != PARTIAL_SUM:
        return read_float(at, total)
    memcpy(total, at + 1, 8)
    memcpy(error, at + 9, 8)
    return True


def read_integer(at: Ptr, number: cython.pointer[i64]) -> Flag:
    """Read a value if it is an integer of up to 64 bits, and say whether it was."""
    half: int32_t = 0
    if at[0] < INT32:
        number[0] = at[0]
    elif at[0] == INT32:
        memcpy(address(half), at + 1, 4)  # no wide load: the chunks of a result have no padding
        number[0] = half
    elif at[0] == INT64:
        memcpy(number, at + 1, 8)
    return at[0] <= INT64


def read_float(at: Ptr, number: cython.pointer[f64]) -> Flag:
    """Read a value if it is a float, and say whether it was."""
    if at[0] == FLOAT:
        memcpy(number, at + 1, 8)
    return at[0] == FLOAT


def read_count(at: Ptr) -> i64:
    count: i64 = 0
    read_integer(skip_original(at), address(count))
    return count


def fits_integer(number: object, integer: cython.pointer[i64]) -> Flag:
    """Convert a Python int, and say whether it has at most 64 bits."""
    overflow: cython.int = 0
    integer[0] = PyLong_AsLongLongAndOverflow(number, address(overflow))
    return not overflow


def skip_original(at: Ptr) -> Ptr:
    """Return where the value itself starts: after the original key, if there is one."""
    size: u32 = 0
    if at[0] != ORIGINAL:
        return at
    memcpy(address(size), at + 1, 4)
    return at + 5 + size


def write_header(out: Buffer, tag: u8, size: Size) -> Done:
    if size >> 32:
        raise TooLarge(size)
    at: Ptr = out.extend(2 if size < 255 else 6)
    at[0], at[1] = tag, min(size, 255)
    memcpy(at + 2, address(size), 4)


@cfunc
def _write_bytes(out: Buffer, tag: u8, data: bytes) -> Done:
    write_header(out, tag, len(data))
    out.append_bytes(data)


@cfunc
@inline
def _write_number(out: Buffer, value: Any) -> Flag:
    integer: i64 = 0
    at: Ptr = out.extend(0)  # a number fits in the buffer's padding
    if type(value) is float:
        out.extend(write_float(at, value))
    elif fits_integer(value, address(integer)):
        out.extend(write_integer(at, integer))
    else:
        _write_bytes(out, BIG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    return True


@cfunc
@inline
def _write_ascii(out: Buffer, tag: u8, text: str) -> Done:
    write_header(out, tag, len(text))
    out.append(ascii_data(text), len(text))


@cfunc
def _is_decimal(value: object) -> Flag:
    global _decimal
    if _decimal is None and "decimal" in sys.modules:
        _decimal = import_module("decimal").Decimal
    return type(value) is _decimal


@cfunc
def _new_decimal(text: object) -> object:
    global _decimal
    if _decimal is None:
        _decimal = import_module("decimal").Decimal
    return _decimal(text)


@cfunc
def _load_uuid() -> Done:
    global _uuid, _unknown_safety
    library = import_module("uuid")
    _uuid, _unknown_safety = library.UUID, library.SafeUUID.unknown


@cfunc
def _is_plain_uuid(value: Any) -> Flag:
    if _uuid is None and "uuid" in sys.modules:
        _load_uuid()
    return type(value) is _uuid and value.is_safe is _unknown_safety


@cfunc
def _new_uuid(data: object) -> object:
    """Set the fields as unpickling does, since the constructor's checks are slow."""
    if _uuid is None:
        _load_uuid()
    uuid = _new_object(_uuid)
    PyObject_GenericSetAttr(uuid, "int", int.from_bytes(data))  # type: ignore[arg-type]
    PyObject_GenericSetAttr(uuid, "is_safe", _unknown_safety)
    return uuid


@cfunc
def _write_zone(codec: Codec, out: Buffer, zone: object, depth: cython.int) -> Flag:
    global _zone_info
    if zone is None or zone is _UTC:
        out.append_byte(NONE if zone is None else TRUE)
        return True
    if _zone_info is None and "zoneinfo" in sys.modules:
        _zone_info = import_module("zoneinfo").ZoneInfo
    if type(zone) is not _zone_info:
        return codec._write(out, zone, depth)
    if (key := zone_key(zone)) is not None:
        _write_bytes(out, ZONE, key)
    return key is not None


@cfunc
def _write_object(codec: Codec, out: Buffer, value: Any, depth: cython.int) -> Flag:
    """Write a value of a type that is not built in, or say that it has no direct encoding."""
    tag: u8 = moment_tag(value)
    if tag:
        zone = write_moment(out, tag, value)
        return tag < TIME or _write_zone(codec, out, zone, depth)
    if _is_decimal(value):
        _write_ascii(out, DECIMAL, str(value))
        return True
    if _is_plain_uuid(value):
        _write_bytes(out, UUID, value.int.to_bytes(16))
        return True
    return depth < DEEPEST and _write_instance(codec, out, value)


@cfunc
def _write_instance(codec: Codec, out: Buffer, value: Any) -> Flag:
    """Fields that hold more fields are left to pickle, which keeps what they share."""
    kind: Any = type(value)
    hashing: Any = type(kind).__hash__  # a metaclass may redefine it
    if hashing is not _TYPE_HASH or (layout := codec.dumps[kind]) is None:
        return False
    pickled, split, names = layout
    _write_bytes(out, FIELDS, pickled)
    if split is None:
        return _write_attributes(codec, out, value.__dict__, names)
    return (fields := split(value)) is not None and codec._write_items(out, TUPLE, fields, DEEPEST)


@cfunc
def _write_attributes(codec: Codec, out: Buffer, state: Any, names: tuple[str, ...]) -> Flag:
    """Write an instance's `__dict__` as a tuple, if it has just these names, in this order."""
    index: Size = 0
    if type(state) is not dict or len(state) != len(names):
        return False
    write_header(out, TUPLE, len(names))
    for name, field in cast(dict, state).items():
        if (name is not names[index] and name != names[index]) or not codec._write(
            out, field, DEEPEST
        ):
            return False
        index += 1
    return True


@cfunc
def _read_instance(codec: Codec, pickled: bytes) -> object:
    index: Size
    join, names = codec.loads[pickled]
    fields: tuple[Any, ...] = cast(tuple, codec._read())
    if names is None:
        return join(fields)
    item = _new_object(join)
    for index in range(len(fields)):
        PyObject_GenericSetAttr(item, cast(tuple, names)[index], fields[index])
    return item


@cfunc
def _read_moment(codec: Codec) -> object:
    at: Ptr = codec.at
    codec.at += moment_size(at[0])
    zone = codec._read() if at[0] >= TIME else None
    return read_moment(at, _UTC if zone is True else zone)


class Codec:
    """Writes and reads values, with `dumps` and `loads` for those that need pickling."""

    at: Ptr  # just past the value that was last read

    def __init__(self, dumps: Callable[[Any], bytes], loads: Callable[[bytes], Any]) -> None:
        self.dumps, self.loads = Dumper(dumps), Loader(loads)

    def write(self, out: Buffer, value: object) -> Done:
        start: Size = out.size
        if not self._write(out, value, 0):
            out.size = start
            _write_bytes(out, PICKLED, self.dumps.dumps(value))

    def write_original(self, out: Buffer, key: object) -> Done:
        start: Size = out.size
        out.extend(5)[0] = ORIGINAL
        self.write(out, key)
        size: u32 = out.size - start - 5
        memcpy(out.data + start + 1, address(size), 4)

    def _write(self, out: Buffer, value: Any, depth: cython.int) -> Flag:
        """Write `value`, or say that something in it has no direct encoding."""
        if type(value) is int or type(value) is float:
            return _write_number(out, value)
        if type(value) is str:
            if is_ascii(value):
                _write_ascii(out, ASCII, cast(str, value))
            else:
                _write_bytes(out, TEXT, cast(str, value).encode("utf-8", "surrogatepass"))
        elif value is None or type(value) is bool:
            out.append_byte(NONE if value is None else TRUE if value is True else FALSE)
        elif type(value) is bytes:
            _write_bytes(out, BYTES, value)
        elif depth == DEEPEST:
            return _write_object(self, out, value, depth)
        elif type(value) is tuple or type(value) is list:
            return self._write_items(out, TUPLE if type(value) is tuple else LIST, value, depth + 1)
        elif type(value) is dict:
            return self._write_dict(out, value, depth + 1)
        elif type(value) is PartialSum:
            write_sum(out, value[0], value[1])
        else:
            return _write_object(self, out, value, depth)
        return True

    def _write_items(self, out: Buffer, tag: u8, items: Any, depth: cython.int) -> Flag:
        write_header(out, tag, len(items))
        for item in items:
            if not self._write(out, item, depth):
                return False
        return True

    def _write_dict(self, out: Buffer, items: Any, depth: cython.int) -> Flag:
        write_header(out, DICT, len(items))
        for key, value in cast(dict, items).items():
            if not (self._write(out, key, depth) and self._write(out, value, depth)):
                return False
        return True

    def read(self, at: Ptr) -> object:
        self.at = skip_original(at)
        return self._read()

    def read_original(self, at: Ptr) -> object:
        return self.read(at + 5)

    def _read(self) -> object:
        integer: i64 = 0
        floating: f64 = 0
        error: f64 = 0
        size: u32 = 0
        at: Ptr = self.at
        tag: u8 = at[0]
        if read_integer(at, address(integer)):
            self.at += 1 if tag < INT32 else 5 if tag == INT32 else 9
            return integer
        if read_sum(at, address(floating), address(error)):
            self.at += 9 if tag == FLOAT else 17
            return floating if tag == FLOAT else PartialSum(floating, error)
        if tag <= TRUE:
            self.at += 1
            return None if tag == NONE else tag == TRUE
        if DATE <= tag <= DATETIME:
            return _read_moment(self)
        size, self.at = at[1], at + 2
        if size == 255:
            memcpy(address(size), self.at, 4)
            self.at += 4
        if TUPLE <= tag <= DICT:
            return self._read_container(tag, size)
        return self._read_sized(tag, size)

    def _read_sized(self, tag: u8, size: Size) -> object:
        at: Ptr = self.at
        self.at += size
        if tag in (ASCII, DECIMAL):
            text = new_text(size, 127)
            memcpy(ascii_data(text), at, size)
            return text if tag == ASCII else _new_decimal(text)
        if tag == TEXT:
            return at[:size].decode("utf-8", "surrogatepass")
        if tag == BIG_INTEGER:
            return int.from_bytes(at[:size], signed=True)
        if tag == FIELDS:
            return _read_instance(self, at[:size])
        if tag == ZONE:
            return zone_of(at[:size])
        if tag == UUID:
            return _new_uuid(at[:size])
        return at[:size] if tag == BYTES else self.loads.loads(at[:size])

    def _read_container(self, tag: u8, size: Size) -> object:
        index: Size
        if tag == DICT:
            mapping = {}
            for index in range(size):  # noqa: B007
                key = self._read()
                mapping[key] = self._read()
            return mapping
        items = PyList_New(size) if tag == LIST else PyTuple_New(size)
        for index in range(size):
            item = self._read()
            Py_INCREF(item)  # the container takes over this reference
            if tag == LIST:
                PyList_SET_ITEM(items, index, item)
            else:
                PyTuple_SET_ITEM(items, index, item)
        return items

    def read_all(self, chunk: memoryview) -> list[Any]:
        """Return the values that were written one after another into `chunk`."""
        self.at = start_of(chunk)
        end: Ptr = self.at + cast(Size, len(chunk))
        values = []
        while self.at < end:
            values.append(self._read())
        return values
