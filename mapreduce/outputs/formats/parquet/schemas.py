"""From a user's Arrow schema to column types, and from inferred column types to a schema."""

from functools import cache
from typing import Any

lazy import pyarrow
lazy from pyarrow import types

from mapreduce.callbacks.column_types import DECIMAL128_DIGITS, INT64, ColumnType
from mapreduce.errors import UsageError, shorten

_MICROSECONDS = {"s": 10**6, "ms": 1000, "us": 1, "ns": 1}
_FLOATS = {16: (2**11, 65504.0), 32: (2**24, 3.4028234663852886e38), 64: (2**53, float("inf"))}
_KINDS = {
    "null": ["null"],
    "bool": ["boolean"],
    "int": ["integer"],
    "float": ["floating"],
    "decimal": ["decimal"],
    "str": ["string", "large_string", "string_view"],
    "bytes": ["binary", "large_binary", "binary_view", "fixed_size_binary"],
    "date": ["date"],
    "time": ["time"],
    "timedelta": ["duration"],
    "naive datetime": ["timestamp"],
    "list": ["list", "large_list", "fixed_size_list"],
    "map": ["map"],
    "dict": ["struct"],
}


def record_type(names: tuple[str, ...] | None, schema: Any) -> ColumnType:
    """Return the type of whole records, before any has been seen."""
    if schema is not None:
        return _declared((), pyarrow.struct(list(schema)), is_nullable=False)
    root = ColumnType(kind="dict")
    for name in names or ():
        root.child(name)
    root.is_closed = bool(names)
    return root


def names_of(
    header: tuple[str, ...] | None, schema: Any, usual: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """Return the names that a plain tuple's fields take."""
    return header or (usual if schema is None else tuple(schema.names))


def schema_of(root: ColumnType) -> Any:
    # Most readers refuse a table with no columns.
    return pyarrow.schema(_fields(root) or [("value", pyarrow.null())])


@cache
def leaf_type(kind: str) -> Any:
    """Return the usual Arrow type of a kind that has no parameters."""
    return {
        "null": pyarrow.null(),
        "bool": pyarrow.bool_(),
        "int": pyarrow.int64(),
        "float": pyarrow.float64(),
        "str": pyarrow.string(),
        "bytes": pyarrow.binary(),
        "uuid": pyarrow.uuid(),
        "date": pyarrow.date32(),
        "time": pyarrow.time64("us"),
        "timedelta": pyarrow.duration("us"),
        "naive datetime": pyarrow.timestamp("us"),
        "aware datetime": pyarrow.timestamp("us", "UTC"),
    }[kind]


def _fields(column: ColumnType) -> list[tuple[str, Any]]:
    return [(name, _inferred(child)) for name, child in column.children.items()]


def _inferred(column: ColumnType) -> Any:
    match column.kind:
        case "dict" if column.children:
            return pyarrow.struct(_fields(column))
        case "dict":  # Parquet has no struct without fields
            return pyarrow.map_(pyarrow.string(), pyarrow.string())
        case "list":
            return pyarrow.list_(_inferred(column.children[""]))
        case "decimal" if column.digits + column.scale <= DECIMAL128_DIGITS:
            return pyarrow.decimal128(DECIMAL128_DIGITS, column.scale)
        case "decimal":
            return pyarrow.decimal256(2 * DECIMAL128_DIGITS, column.scale)
        case "int" if column.high not in INT64:
            return pyarrow.uint64()
    return leaf_type(column.kind)


def _declared(path: tuple[str, ...], arrow: Any, is_nullable: bool) -> ColumnType:
    if types.is_dictionary(arrow):
        if arrow.index_type.bit_width < 32:  # no task sees all the values that it must number
            raise UsageError(f"schema: give the dictionary {shorten('.'.join(path))} int32 indices")
        arrow = arrow.value_type
    if (kind := kind_of(arrow)) is None:
        name = shorten(".".join(path))
        raise UsageError(f"schema: cannot write {name} as {arrow}; use another type")
    column = ColumnType(path, kind)
    column.declared, column.is_nullable, column.is_closed = str(arrow), is_nullable, True
    _set_limits(column, arrow)
    for index in range(arrow.num_fields):
        field = arrow.field(index)
        name = field.name if column.kind == "dict" else ""
        if name in column.children:
            raise UsageError(f"the schema has two fields named {shorten(name)}")
        column.children[name] = _declared((*path, name), field.type, field.nullable)
    if column.kind == "map":  # whatever the schema calls them
        entry = column.children[""]
        entry.children = dict(zip(("key", "value"), entry.children.values(), strict=True))
    return column


def kind_of(arrow: Any) -> str | None:
    if arrow == pyarrow.uuid():
        return "uuid"
    if types.is_timestamp(arrow) and arrow.tz:
        return "aware datetime"
    for kind, families in _KINDS.items():
        is_of_kind = any(getattr(types, f"is_{family}")(arrow) for family in families)
        if is_of_kind and (kind != "dict" or arrow.num_fields) and getattr(arrow, "scale", 0) >= 0:
            return kind
    return None


def _set_limits(column: ColumnType, arrow: Any) -> None:
    column.low, column.high = INT64[0], INT64[-1]
    if column.kind == "int":
        column.low = -(2 ** (arrow.bit_width - 1)) if types.is_signed_integer(arrow) else 0
        column.high = column.low + 2**arrow.bit_width - 1
    elif column.kind == "float":
        column.high, column.largest = _FLOATS[arrow.bit_width]
        column.low = -column.high
    elif column.kind == "decimal":
        column.digits, column.scale = arrow.precision - arrow.scale, arrow.scale
    elif unit := getattr(arrow, "unit", None):
        column.step = _MICROSECONDS[unit]
        if unit == "ns":
            column.low, column.high = -(INT64[-1] // 1000), INT64[-1] // 1000
    elif types.is_fixed_size_binary(arrow):
        column.length = arrow.byte_width
    elif types.is_fixed_size_list(arrow):
        column.length = arrow.list_size
