"""Arrow arrays from the buffers that the `Columns` kernel fills.

`pyarrow.array` would import pandas, and would truncate or drop what does not fit.
"""

from typing import Any, NamedTuple

lazy import pyarrow
lazy from pyarrow import types

from mapreduce.outputs.formats.parquet.schemas import leaf_type


class Buffers(NamedTuple):
    kind: str
    length: int
    present: bytes
    slots: bytes  # a zero, and then 8 bytes for each value
    text: bytes
    children: dict[str, tuple[Any, ...]]


def batch_of(taken: tuple[Any, ...], schema: Any) -> Any:
    fields = _fields(Buffers(*taken), schema, schema.names)
    return pyarrow.RecordBatch.from_arrays(fields, schema=schema)


def _fields(column: Buffers, fields: Any, names: list[str]) -> list[Any]:
    return [
        _array(column.children[name], field.type)
        if name in column.children
        else pyarrow.nulls(column.length, field.type)
        for name, field in zip(names, fields, strict=True)
    ]


def _array(taken: tuple[Any, ...], arrow: Any) -> Any:
    column = Buffers(*taken)
    if column.kind == "null":
        return pyarrow.nulls(column.length, arrow)
    if types.is_dictionary(arrow):
        return _array(taken, arrow.value_type).dictionary_encode().cast(arrow)
    if column.kind in ("list", "map") or types.is_map(arrow):
        return _lists(column, arrow)
    if column.kind == "dict":
        return _over(column, arrow, [], _fields(column, arrow, [field.name for field in arrow]))
    if column.kind in ("str", "bytes", "decimal", "uuid"):
        return _strings(column, arrow)
    return _numbers(column, arrow)


def _over(column: Buffers, arrow: Any, buffers: list[Any], children: Any = None) -> Any:
    buffers = [pyarrow.py_buffer(one) for one in (column.present, *buffers)]
    return pyarrow.Array.from_buffers(arrow, column.length, buffers, children=children)


def _numbers(column: Buffers, arrow: Any) -> Any:
    slots = [memoryview(column.slots)[8:]]
    if column.kind == "date":
        days = _over(column, pyarrow.int64(), slots).cast(pyarrow.int32())
        return days.view(pyarrow.date32()).cast(arrow)
    stored = pyarrow.int64() if column.kind == "bool" else leaf_type(column.kind)
    return _as(_over(column, arrow if arrow == pyarrow.uint64() else stored, slots), arrow)


def _strings(column: Buffers, arrow: Any) -> Any:
    if types.is_string(arrow) or types.is_binary(arrow):
        return _over(column, arrow, [_short_offsets(column), column.text])
    is_text = column.kind in ("str", "decimal")
    stored = pyarrow.large_string() if is_text else pyarrow.large_binary()
    strings = _over(column, stored, [column.slots, column.text])
    if column.kind == "uuid":
        return pyarrow.ExtensionArray.from_storage(arrow, strings.cast(arrow.storage_type))
    return _as(strings, arrow)


def _lists(column: Buffers, arrow: Any) -> Any:
    item = arrow.field(0)
    if column.kind == "dict":  # all empty
        items = pyarrow.nulls(0, item.type)
    elif column.kind == "map":
        entries = Buffers(*column.children[""])
        items = _over(entries, item.type, [], _fields(entries, item.type, ["key", "value"]))
    else:
        items = _array(column.children[""], item.type)
    if types.is_large_list(arrow):
        return _over(column, arrow, [column.slots], [items])
    offsets = _short_offsets(column)
    if types.is_fixed_size_list(arrow):
        return _over(column, pyarrow.list_(item), [offsets], [items]).cast(arrow)
    return _over(column, arrow, [offsets], [items])


def _short_offsets(column: Buffers) -> bytes:
    """Return the low half of each slot. The limit on a record keeps a batch under 2 GiB."""
    return memoryview(column.slots).cast("i")[::2].tobytes()


def _as(array: Any, arrow: Any) -> Any:
    return array if array.type == arrow else array.cast(arrow)
