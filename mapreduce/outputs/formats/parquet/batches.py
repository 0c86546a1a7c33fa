"""From an Arrow batch to the buffers that the `Columns` kernel would fill from its rows.

A column's type has only to meet an array's extremes to widen, or refuse, as for all its values.
"""

from typing import Any

lazy import pyarrow
lazy from pyarrow import compute, types

from mapreduce.callbacks.column_types import ColumnType
from mapreduce.callbacks.tables import unshared
from mapreduce.outputs.formats.parquet.arrays import Buffers
from mapreduce.outputs.formats.parquet.schemas import kind_of, leaf_type

_TIMES = ("time", "timedelta", "naive datetime", "aware datetime")


class _NeedsRows(Exception):
    """Only the values themselves can show what to store."""


def admit_batch(batch: Any, root: ColumnType) -> Any:
    """Widen `root` to fit, and return an array for `buffers_of`, or None to go by rows."""
    try:
        return _admit(unshared(batch).to_struct_array(), root, 0)
    except _NeedsRows, pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError:
        return None


def _admit(array: Any, column: ColumnType, hidden: int) -> Any:
    """`hidden` of the nulls are those of the struct around it."""
    kind = _plain_kind(array.type)
    if array.null_count > hidden:
        column.admit(None)
    if array.null_count == len(array):
        return pyarrow.nulls(len(array))
    if column.kind != kind:
        column.admit(_first(array))
    if column.kind != kind and (kind, column.kind) != ("int", "float"):
        raise _NeedsRows
    if not _extremes_suffice(array.type, kind, column):
        raise _NeedsRows
    if kind == "dict":
        return _admit_fields(array, column)
    return _admit_items(array, column) if kind == "list" else _admit_leaves(array, kind, column)


def _plain_kind(arrow: Any) -> str:
    is_view = types.is_string_view(arrow) or types.is_binary_view(arrow)
    kind = kind_of(arrow)
    if is_view or kind is None or kind == "map" or types.is_date64(arrow):
        raise _NeedsRows
    return kind


def _first(array: Any) -> Any:
    return (array.drop_null() if array.null_count else array)[0].as_py()


def _extremes_suffice(arrow: Any, kind: str, column: ColumnType) -> bool:
    """Some declared types refuse values between two that they take."""
    if not column.declared or column.declared == str(arrow):
        return True
    if kind == "decimal":
        return bool(arrow.scale <= column.scale)
    is_narrow = kind == "float" and column.declared != "double"
    return not is_narrow and column.step == 1 and column.length is None


def _admit_fields(array: Any, column: ColumnType) -> Any:
    names = array.type.names
    if len(set(names)) < len(names):
        raise _NeedsRows
    children = [column.child(name) for name in names]
    for name, child in column.children.items():
        if name not in names:
            child.admit(None)
    pairs = zip(array.flatten(), children, strict=True)
    fields = [_admit(field, child, array.null_count) for field, child in pairs]
    return pyarrow.StructArray.from_arrays(fields, names, mask=_mask(array))


def _admit_items(array: Any, column: ColumnType) -> Any:
    lists = pyarrow.concat_arrays([array.cast(pyarrow.large_list(array.type.value_field))])
    items = lists.flatten()
    if len(items) != lists.offsets[-1].as_py():  # a null hides some
        raise _NeedsRows
    items = _admit(items, column.child(""), 0)
    return pyarrow.LargeListArray.from_arrays(lists.offsets, items, mask=_mask(array))


def _mask(array: Any) -> Any:
    return array.is_null() if array.null_count else None


def _admit_leaves(array: Any, kind: str, column: ColumnType) -> Any:
    match kind:
        case "str":
            array.validate(full=True)  # that it is UTF-8
            return array.cast(pyarrow.large_string())
        case "bytes" | "uuid":
            return getattr(array, "storage", array).cast(pyarrow.large_binary())
        case "float" | "bool":
            return array.cast(pyarrow.float64() if kind == "float" else pyarrow.int64())
    if kind in _TIMES:
        array = array.cast(leaf_type(kind))  # fails if it would drop nanoseconds
    whole = {"date": pyarrow.int32(), **dict.fromkeys(_TIMES, pyarrow.int64())}.get(kind)
    numbers = array if whole is None else array.view(whole)
    for extreme in compute.min_max(numbers).values():
        column.admit(extreme.cast(array.type).as_py())
    if kind == "decimal":
        return array.cast(pyarrow.large_string())
    stored = pyarrow.float64() if column.kind == "float" else pyarrow.int64()
    return numbers.cast(stored, safe=False)  # the largest unsigned integers keep their bits


def buffers_of(array: Any, column: ColumnType) -> tuple[Any, ...]:
    """Return a slice of what `admit_batch` gave, as the fields of `Buffers`."""
    return _buffers(pyarrow.concat_arrays([array]), column)  # which makes every offset 0


def _buffers(array: Any, column: ColumnType) -> tuple[Any, ...]:
    length = len(array)
    if types.is_null(array.type):
        return tuple(Buffers("null", length, b"", b"", b"", {}))
    present, *data = array.buffers()
    present = b"\xff" * (length // 8 + 1) if present is None else present.to_pybytes()
    slots, text, children = b"", b"", {}
    if column.kind == "dict":
        names = array.type.names
        children = {name: _buffers(array.field(name), column.child(name)) for name in names}
    elif types.is_primitive(array.type):
        slots = bytes(8) + data[0].to_pybytes()
    elif column.kind == "list":
        slots, children = data[0].to_pybytes(), {"": _buffers(array.values, column.child(""))}
    else:
        slots, text = data[0].to_pybytes(), data[1].to_pybytes()
    return tuple(Buffers(column.kind, length, present, slots, text, children))
