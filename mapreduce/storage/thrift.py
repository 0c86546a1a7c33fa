"""Thrift's compact protocol, in which Parquet describes its pages and files."""

import io
from typing import Any

_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 7, 8, 9, 12
_INTEGERS = (4, 5, 6)


class Struct(dict[int, Any]):
    """Fields by their numbers. Each keeps its type in `kinds`, so that it can be written back."""

    def __init__(self) -> None:
        self.kinds: dict[int, int] = {}


class List(list[Any]):
    kind: int  # of the items


def read_struct(stream: io.BufferedIOBase) -> Struct:
    fields, number = Struct(), 0
    while tag := stream.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else _read_integer(stream)
        fields.kinds[number] = kind
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _read(stream, kind)
    return fields


def write_struct(out: bytearray, fields: Struct) -> None:
    last = 0
    for number, value in fields.items():
        kind = fields.kinds[number]
        if 0 < number - last < 16:
            out.append((number - last) * 16 + kind)
        else:
            out.append(kind)
            _write(out, _INTEGERS[0], number)
        if kind not in (_TRUE, _FALSE):
            _write(out, kind, value)
        last = number
    out.append(0)


def _read(stream: io.BufferedIOBase, kind: int) -> Any:
    if kind in _INTEGERS:
        return _read_integer(stream)
    if kind == _STRUCT:
        return read_struct(stream)
    if kind == _BINARY:
        return stream.read(read_varint(stream))
    if kind == _LIST:
        items = List()
        length, items.kind = divmod(stream.read(1)[0], 16)
        length = length if length < 15 else read_varint(stream)
        items.extend(_read(stream, items.kind) for _ in range(length))
        return items
    return stream.read({_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind])


def _write(out: bytearray, kind: int, value: Any) -> None:
    if kind in _INTEGERS:
        _write_varint(out, (value << 1) ^ (value >> 63))
    elif isinstance(value, bytearray):  # a struct that has been written already
        out += value
    elif kind == _STRUCT:
        write_struct(out, value)
    elif kind == _LIST:
        out.append(min(len(value), 15) * 16 + value.kind)
        if len(value) >= 15:
            _write_varint(out, len(value))
        for item in value:
            _write(out, value.kind, item)
    else:
        if kind == _BINARY:
            _write_varint(out, len(value))
        out += value


def _read_integer(stream: io.BufferedIOBase) -> int:
    number = read_varint(stream)
    return (number >> 1) ^ -(number & 1)  # the low bit is a sign


def read_varint(stream: io.BufferedIOBase) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number


def _write_varint(out: bytearray, number: int) -> None:
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
