"""Emits the many pairs that arrays stand for, with no Python object for a row where it can."""

from typing import Any

import cython
from cython import NULL, address, cast, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.math import floor
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    TOP_BIT,
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    f64,
    i64,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.calls.emit import Emitter, read_number
from cython.cimports.mapreduce.kernels.calls.emit_arrays import DATE, FIXED, FLOAT, INTEGER, STRING
from cython.cimports.mapreduce.kernels.codec.keys import (
    END,
    NO_KEY,
    NUMBERED,
    SEQUENCE,
    write_float_key,
    write_integer_key,
    write_key,
    write_utf8_key,
    write_utf8_keys,
)
from cython.cimports.mapreduce.kernels.codec.values import (
    NONE,
    TEXT,
    TUPLE,
    write_float,
    write_header,
    write_integer,
)
from cython.cimports.mapreduce.kernels.combine.aggregator import LEN, Aggregator
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.records import Record

from mapreduce.callbacks import arrays
from mapreduce.callbacks.key_types import is_array

UNIX_EPOCH = declare(cython.const[i64], 719163)  # as `date.toordinal` numbers it
LAST_DAY = declare(cython.const[i64], 3652059)
INFINITE = declare(cython.const[u64], 0x7FF0000000000000)  # the bits of a NaN are greater
KEY_BYTES = declare(cython.const[Size], 1 << 16)  # of a batch


@final
@cclass
class Column:
    """One array of a key or a value, or else bytes that are the same in every row."""

    kind: cython.int
    fixed: bytes
    layout: object  # keeps the buffers alive
    data: Ptr
    data_size: Size
    validity: Ptr
    offsets: Ptr
    is_wide: Flag  # its offsets have 64 bits
    start: Size
    indices: Column

    def __init__(self, layout: Any, fixed: bytes = b"") -> None:
        self.layout, self.fixed = layout, fixed
        if layout is None:
            return
        self.kind = ("fixed", "integer", "float", "date", "text").index(layout.kind)
        self.data, self.data_size = start_of(layout.data), memoryview(layout.data).nbytes
        self.start, self.is_wide = layout.start, layout.offset_width == 8
        self.validity = NULL if layout.validity is None else start_of(layout.validity)
        self.offsets = NULL if layout.offsets is None else start_of(layout.offsets)
        if layout.indices is not None:
            self.indices = Column(layout.indices)

    @cfunc
    @inline
    @exceptval(check=False)
    def position(self, row: Size) -> Size:
        """Return where a row's item lies in the buffers, or -1 if it is null."""
        if self.indices is not None:
            row = self.indices.own_position(row)
            if row < 0:
                return -1
            row = self.indices.integer_at(row)
        return self.own_position(row)

    @cfunc
    @inline
    @exceptval(check=False)
    def own_position(self, row: Size) -> Size:
        row += self.start
        return -1 if self.validity and not self.validity[row >> 3] >> (row & 7) & 1 else row

    @cfunc
    @inline
    @exceptval(check=False)
    def integer_at(self, at: Size) -> i64:
        if self.kind == DATE:
            return cast(cython.pointer[int32_t], self.data)[at]
        return cast(cython.pointer[i64], self.data)[at]

    @cfunc
    @inline
    @exceptval(check=False)
    def float_at(self, at: Size) -> f64:
        return cast(cython.pointer[f64], self.data)[at]

    @cfunc
    @inline
    @exceptval(check=False)
    def offset_at(self, at: Size) -> Size:
        if self.is_wide:
            return cast(cython.pointer[i64], self.offsets)[at]
        return cast(cython.pointer[int32_t], self.offsets)[at]

    @cfunc
    @inline
    @exceptval(check=False)
    def is_plain_text(self) -> Flag:
        return self.kind == STRING and not (self.validity or self.is_wide) and self.indices is None

    @cfunc
    @inline
    @exceptval(-1)
    def write_key(self, out: Buffer, row: Size) -> Done:
        if self.kind == FIXED:
            return out.append_bytes(self.fixed)
        at: Size = self.position(row)
        if at < 0:
            out.append_byte(NO_KEY)
        elif self.kind == STRING:
            start: Size = self.offset_at(at)
            size: Size = self.offset_at(at + 1) - start
            write_utf8_key(out, self.data + start, size, self.data_size - start)
        elif self.kind == INTEGER:
            write_integer_key(out, self.integer_at(at))
        elif self.kind == DATE:
            out.append_byte(NUMBERED)
            write_integer_key(out, self.integer_at(at) + UNIX_EPOCH)
        else:
            write_float_key(out, self.float_at(at))

    @cfunc
    @inline
    @exceptval(-1)
    def write_value(self, out: Buffer, row: Size) -> Done:
        if self.kind == FIXED:
            return out.append_bytes(self.fixed)
        at: Size = self.position(row)
        if at < 0:
            out.append_byte(NONE)
        elif self.kind == STRING:
            start: Size = self.offset_at(at)
            write_header(out, TEXT, self.offset_at(at + 1) - start)
            out.append(self.data + start, self.offset_at(at + 1) - start)
        elif self.kind == INTEGER:
            out.extend(write_integer(out.extend(0), self.integer_at(at)))
        else:
            out.extend(write_float(out.extend(0), self.float_at(at)))

    @cfunc
    @exceptval(-1)
    def are_exact_keys(self, length: Size) -> Flag:
        """Say whether each key reads back as it is. A whole float reads back as an int."""
        row: Size
        for row in range(length if self.kind in (FLOAT, DATE) else 0):
            at: Size = self.position(row)
            if at >= 0 and self.kind == DATE:
                if not 0 < self.integer_at(at) + UNIX_EPOCH <= LAST_DAY:
                    return False
            elif at >= 0 and self.float_at(at) == floor(self.float_at(at)):
                return False
        return True

    @cfunc
    @exceptval(-1)
    def are_numbers(self, length: Size) -> Flag:
        """Say whether these are plain numbers, with no null or NaN."""
        row: Size
        excess: u64 = 0
        if self.kind not in (INTEGER, FLOAT) or self.validity or self.indices is not None:
            return False
        bits = cast(cython.pointer[u64], self.data) + self.start
        for row in range(length if self.kind == FLOAT else 0):
            excess |= INFINITE - (bits[row] & ~TOP_BIT)  # vectorised, as `isnan` would not be
        return not excess & TOP_BIT


def emit_arrays(emitter: Emitter, key: Any, value: Any) -> Done:
    lengths: set[int] = set()
    key, value = arrays.gather(key, lengths), arrays.gather(value, lengths)
    length: Size = arrays.common_length(lengths)
    keys: list[Column] = []
    if length and emitter.sort_key is None and _add_key(keys, key, length):
        if emitter.aggregator is not None:
            if _aggregate(emitter, keys, value, length):
                return 0
        elif emitter.lift is None and _collect(emitter, keys, value, length):
            return 0
    for pair in zip(arrays.items_of(key, length), arrays.items_of(value, length), strict=True):
        emitter.emit(pair[0], pair[1])


@cfunc
@exceptval(-1)
def _add_key(columns: list[Column], key: Any, length: Size) -> Flag:
    """Add the columns whose bytes make up each row's key, or say that the kernel cannot."""
    if type(key) is tuple:
        columns.append(Column(None, bytes([SEQUENCE])))
        for item in key:
            if not _add_key(columns, item, length):
                return False
        columns.append(Column(None, bytes([END])))
        return True
    if is_array(key):
        column: Column = Column(arrays.layout_of(key))
        columns.append(column)
        return column.kind != FIXED and column.are_exact_keys(length)
    out: Buffer = Buffer()
    is_exact: Flag = write_key(out, key)
    columns.append(Column(None, out.data[: out.size]))
    return is_exact


@cfunc
@exceptval(-1)
def _add_value(columns: list[Column], value: Any, emitter: Emitter) -> Flag:
    if is_array(value):
        column: Column = Column(arrays.layout_of(value))
        columns.append(column)
        return column.kind not in (FIXED, DATE)
    out: Buffer = Buffer()
    if type(value) is tuple:
        write_header(out, TUPLE, len(value))
    else:
        emitter.codec.write(out, value)
    columns.append(Column(None, out.data[: out.size]))
    for item in value if type(value) is tuple else ():
        if not _add_value(columns, item, emitter):
            return False
    return True


@cfunc
@exceptval(-1)
def _collect(emitter: Emitter, keys: list[Column], value: Any, length: Size) -> Flag:
    """Write a record for each row, or say that the values must be Python objects."""
    row: Size
    column: Column
    record: Record
    values: list[Column] = []
    if not _add_value(values, value, emitter):
        return False
    for row in range(length):
        emitter.key.size = emitter.value.size = 0
        for column in keys:
            column.write_key(emitter.key, row)
        for column in values:
            column.write_value(emitter.value, row)
        record.key, record.key_size = emitter.key.data, emitter.key.size
        record.value, record.value_size = emitter.value.data, emitter.value.size
        emitter.sink.add(address(record))
    return True


@cfunc
@exceptval(-1)
def _aggregate(emitter: Emitter, keys: list[Column], value: Any, length: Size) -> Flag:
    """Hand the rows to the aggregator, or say that the values are not all plain numbers."""
    scalars: Number[16]
    aggregator: Aggregator = emitter.aggregator
    if aggregator.is_tuple and not (type(value) is tuple and len(value) == aggregator.width):
        return False
    emitter.flush()
    inputs: list[Column] = []
    floats: i64 = _add_inputs(inputs, aggregator, value, length, scalars)
    if floats < 0:
        return False
    emitter.use_floats(floats)
    row: Size = 0
    while row < length:
        count: Size = _write_keys(emitter, keys, row, min(length - row, BATCH))
        _copy_inputs(aggregator, inputs, scalars, row, count)
        aggregator.add_rows(emitter.keys.data, emitter.spans, count)
        row += count
    emitter.keys.size = 0
    return True


@cfunc
@exceptval(-2)
def _add_inputs(
    inputs: list[Column],
    aggregator: Aggregator,
    value: Any,
    length: Size,
    scalars: cython.pointer[Number],
) -> i64:
    """Add a column for each operation, and return which hold floats, or -1 if one cannot serve."""
    index: Size
    floats: u32 = 0
    for index, item in enumerate(value if aggregator.is_tuple else (value,)):
        is_column: Flag = aggregator.operations[index] != LEN and is_array(item)
        column: Column = Column(arrays.layout_of(item) if is_column else None)
        is_float: cython.int = column.kind == FLOAT
        if not is_column:
            is_float = read_number(item, aggregator.operations[index], scalars + index)
        if is_float < 0 or (is_column and not column.are_numbers(length)):
            return -1
        inputs.append(column)
        floats |= is_float << index
    return floats


@cfunc
@exceptval(-1)
def _write_keys(emitter: Emitter, keys: list[Column], first: Size, most: Size) -> Size:
    """Encode up to `most` rows' keys, and return how many."""
    column: Column = keys[0]
    is_alone: Flag = len(keys) == 1
    out: Buffer = emitter.keys
    count: Size = 0
    out.size = 0
    if is_alone and column.is_plain_text():
        offsets = cast(cython.pointer[u32], column.offsets) + column.start + first
        if offsets[most] - offsets[0] < KEY_BYTES:
            write_utf8_keys(out, column.data, column.data_size, offsets, most, emitter.spans)
            return most
    while count < most and out.size < KEY_BYTES:
        start: Size = out.size
        if is_alone:
            column.write_key(out, first + count)
        else:
            for column in keys:
                column.write_key(out, first + count)
        emitter.spans[count] = Span(start, out.size)
        count += 1
    return count


@cfunc
@exceptval(-1)
def _copy_inputs(
    aggregator: Aggregator,
    inputs: list[Column],
    scalars: cython.pointer[Number],
    first: Size,
    count: Size,
) -> Done:
    index: Size
    row: Size
    column: Column
    for index, column in enumerate(inputs):
        numbers: cython.pointer[Number] = aggregator.inputs + index * BATCH
        if column.kind != FIXED:
            memcpy(numbers, column.data + 8 * (column.start + first), 8 * count)
        elif aggregator.operations[index] != LEN:
            for row in range(count):
                numbers[row] = scalars[index]
