"""Gathers records into columns, in buffers that Arrow can use as they are."""

from collections.abc import Callable
from typing import Any

import cython
from cython import cast, cclass, cfunc, exceptval, final
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow, PyLong_AsUnsignedLongLongMask
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Size, f64, i64
from cython.cimports.mapreduce.kernels.codec.values import Codec
from cython.cimports.mapreduce.kernels.formats.tables import TableFormat
from cython.cimports.mapreduce.kernels.memory import Buffer

from mapreduce.callbacks.output_fallbacks import named_fields
from mapreduce.errors import RecordError, shorten

_UNCHECKED = {kind.__name__: kind for kind in (bool, int, float, str, bytes, list, dict)}
_MOST_ROWS = cython.declare(Size, 8192)  # in a batch; a new field is filled in for them all


@final
@cclass
class Column:
    """Each value has a bit that says if it is there, and a slot of 8 bytes.

    A slot holds a number, or where a string or a list ends. So nulls are the same in a column of
    any kind, and can be stored before that is known. The `ColumnType` judges all unusual values.
    """

    column_type: object
    kind: str
    usual: object  # the class whose values need no call to `column_type`
    low: i64
    high: i64
    largest: f64
    is_nullable: Flag
    length: Size
    end: i64
    present: Buffer
    slots: Buffer
    text: Buffer
    children: dict[Any, Any]

    def __init__(self, column_type: Any) -> None:
        self.column_type, self.kind = column_type, column_type.kind
        self.is_nullable, self.largest = column_type.is_nullable, column_type.largest
        self.children = {name: Column(one) for name, one in column_type.children.items()}
        self._follow_type()
        self._clear()

    @cfunc
    @exceptval(-1)
    def append(self, value: Any) -> Size:
        """Return the bytes that it takes."""
        number: Number
        overflow: cython.int
        if value is None and self.is_nullable:
            return self.append_null()
        if type(value) is not self.usual:
            return self._store(self._admit(value))
        if type(value) is int:
            number.integer = PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
            if not overflow and self.low <= number.integer <= self.high:
                return self._add_slot(number.integer, True)
            value = self._admit(value)
        elif type(value) is float and abs(cast(f64, value)) > self.largest:
            value = self._admit(value)
        return self._store(value)

    @cfunc
    @exceptval(-1)
    def append_null(self) -> Size:
        size: Size = self._add_slot(self.end, False)
        return size + self._fill_fields() if self.kind == "dict" else size

    @cfunc
    @exceptval(-1)
    def append_row(self, names: tuple[str, ...], values: list[Any]) -> Size:
        if len(names) != len(self.children):
            return self._store(dict(zip(names, values, strict=True)))
        size: Size = 0
        for index, name in enumerate(names):
            size += self._child(name).append(values[index])
        return size + self._add_slot(0, True)

    @cfunc
    def take(self) -> tuple[Any, ...]:
        """Return the values so far, as the fields of `arrays.Buffers`, and forget them."""
        children = {name: cast(Column, one).take() for name, one in self.children.items()}
        buffers = _copy(self.present), _copy(self.slots), _copy(self.text)
        length: Size = self.length
        self._clear()
        return (self.kind, length, *buffers, children)

    @cfunc
    @exceptval(-1)
    def _store(self, value: Any) -> Size:
        number: Number
        if type(value) is str or type(value) is bytes:
            return self._store_string(value)
        if type(value) is float:
            number.floating = value
            return self._add_slot(number.integer, True)
        if type(value) is dict:
            return self._store_fields(value)
        if type(value) is list:
            return self._store_items(value)
        if value is None:
            return self.append_null()
        return self._add_slot(cast(i64, PyLong_AsUnsignedLongLongMask(value)), True)

    @cfunc
    @exceptval(-1)
    def _store_string(self, value: Any) -> Size:
        start: Size = self.text.size
        if type(value) is bytes:
            self.text.append_bytes(value)
        else:
            try:
                self.text.append_text(value, "strict")
            except UnicodeEncodeError:
                cause = f"{shorten(value)} is not valid Unicode; mend it, or yield bytes"
                raise cast(object, self.column_type).error(cause) from None
        self.end = self.text.size
        return self.end - start + self._add_slot(self.end, True)

    @cfunc
    @exceptval(-1)
    def _store_items(self, items: list[Any]) -> Size:
        size: Size = 0
        column: Column = self._child("")
        for item in items:
            size += column.append(item)
        self.end = column.length
        return size + self._add_slot(self.end, True)

    @cfunc
    @exceptval(-1)
    def _store_fields(self, fields: dict[Any, Any]) -> Size:
        size: Size = 0
        for name, value in fields.items():
            size += self._child(name).append(value)
        if len(fields) < len(self.children):
            for column in self.children.values():
                if cast(Column, column).length == self.length:
                    size += cast(Column, column).append(None)
        return size + self._add_slot(0, True)

    @cfunc
    @exceptval(-1)
    def _fill_fields(self) -> Size:
        size: Size = 0
        for column in self.children.values():
            size += cast(Column, column).append_null()
        return size

    @cfunc
    def _child(self, name: Any) -> Column:
        column: Column = cast(Column, self.children.get(name))
        if column is None:
            column = Column(cast(object, self.column_type).child(name))
            self.children[str.__str__(name)] = column
            while self.kind == "dict" and column.length < self.length:
                column.append_null()
        return column

    @cfunc
    @exceptval(-1)
    def _add_slot(self, slot: i64, is_present: Flag) -> Size:
        if not self.length & 7:
            self.present.append_byte(0)
        self.present.data[self.length >> 3] |= is_present << (self.length & 7)
        cast(cython.pointer[i64], self.slots.extend(8))[0] = slot
        self.length += 1
        return 8

    @cfunc
    def _admit(self, value: Any) -> object:
        column_type: Any = self.column_type
        stored = column_type.admit(value)
        if column_type.kind != self.kind or self.kind == "int":
            self._follow_type()
        return stored

    @cfunc
    @exceptval(-1, check=True)
    def _follow_type(self) -> Done:
        column_type: Any = self.column_type
        index: Size
        if self.kind == "int" and column_type.kind == "float":
            numbers = cast(cython.pointer[Number], self.slots.data)
            for index in range(1, self.length + 1):
                numbers[index].floating = numbers[index].integer
        self.kind = column_type.kind
        self.usual = _UNCHECKED.get(self.kind) if column_type.length is None else None
        self.low, self.high = column_type.low, min(column_type.high, 0x7FFFFFFFFFFFFFFF)

    @cfunc
    @exceptval(-1, check=True)
    def _clear(self) -> Done:
        self.present, self.slots, self.text = Buffer(), Buffer(), Buffer()
        self.length = self.end = 0
        self.slots.append_bytes(bytes(8))  # where the first string or list starts


@cfunc
def _copy(buffer: Buffer) -> bytes:
    return buffer.data[: buffer.size] if buffer.size else b""


@final
@cclass
class Columns(TableFormat):
    """Keeps records until `take`. It writes only a byte, which says that a batch is full."""

    root: Column
    is_renaming: Flag
    size: Size
    batch_size: Size
    add_batch: object

    def __init__(
        self,
        codec: Codec,
        names: Any,
        records: str,
        column_type: Any,
        batch_size: int,
        add_batch: Callable[[Any], bool] | None = None,
    ) -> None:
        """`names` are for plain tuples, and for named ones too if they are a header."""
        TableFormat.__init__(self, codec, names, records)
        self.root, self.batch_size = Column(column_type), batch_size
        self.add_batch = add_batch
        self.is_renaming = not column_type.declared or names != tuple(column_type.children)

    @cfunc
    @exceptval(-1, check=True)
    def write_record(self, out: Buffer, record: object) -> Done:
        if self.add(record):
            out.append_byte(1)

    @cython.ccall
    @exceptval(-1)
    def add(self, record: Any) -> Flag:
        """Keep a record, and say whether the batch is full."""
        is_positional = type(record) is tuple or (self.is_renaming and isinstance(record, tuple))
        fields = record if type(record) is dict else None if is_positional else named_fields(record)
        if fields is not None:
            self.size += self.root.append(fields)
        elif self.has_header:
            self.size += self.root.append_row(self.names, self.values_of(record))
        else:
            raise RecordError(
                f"columns need names, and {shorten(record)} has none; give header=, or yield dicts"
            )
        return self.size >= self.batch_size or self.root.length >= _MOST_ROWS

    def write_batch(self, batch: Any) -> bool:
        return self.add_batch is not None and self.add_batch(batch)  # type: ignore[operator]

    def take(self) -> tuple[Any, ...]:
        self.size = 0
        return self.root.take()
