"""Changes the types of Arrow's columns, however deep in lists, structs and maps they lie."""

from collections.abc import Callable
from typing import Any

lazy import pyarrow
lazy from pyarrow import types

from mapreduce.errors import RecordError


class HasNanoseconds(RecordError):
    """Some times are finer than `datetime`, `time` and `timedelta` can hold."""

    def __init__(self, holder: str) -> None:
        self.reason = f"{holder} has nanoseconds, which Python's times cannot hold"
        super().__init__(
            f"{self.reason}; cast it to int64 or string, or round it to microseconds, "
            "as pyarrow.compute.floor_temporal does"
        )


def in_microseconds(values: Any, holder: str = "an array") -> Any:
    """Return an array whose `to_pylist` gives Python's own times, with no digit lost.

    Of nanoseconds, pyarrow would make pandas' objects, or fail, or drop them.
    """
    kind = _retyped(pyarrow.field("", values.type), _as_microseconds).type
    try:
        return values if kind == values.type else values.cast(kind)
    except pyarrow.ArrowInvalid:
        raise HasNanoseconds(holder) from None


def columns_in_microseconds(table: Any) -> Any:
    """Do the same for each column of a record batch or a table."""
    for index, kind in enumerate(table.schema.types):
        if "[ns" in str(kind):  # much quicker than a walk, for the many columns that have none
            name = table.schema.field(index).name
            column = in_microseconds(table.column(index), f"the column {name!r}")
            table = table.set_column(index, name, column)
    return table


def retyped(schema: Any, change: Callable[[Any], Any]) -> Any:
    """Return `schema` with `change` applied to each type, or None if it is alike."""
    changed = pyarrow.schema([_retyped(field, change) for field in schema])
    return None if changed.equals(schema) else changed


def is_list(kind: Any) -> bool:
    return kind.num_fields == 1 and not types.is_struct(kind) and not types.is_map(kind)


def _as_microseconds(kind: Any) -> Any:
    if types.is_dictionary(kind):
        return pyarrow.dictionary(kind.index_type, _as_microseconds(kind.value_type), kind.ordered)
    if getattr(kind, "unit", None) != "ns":
        return kind
    if types.is_timestamp(kind):
        return pyarrow.timestamp("us", kind.tz)
    return pyarrow.duration("us") if types.is_duration(kind) else pyarrow.time64("us")


def _retyped(field: Any, change: Callable[[Any], Any]) -> Any:
    kind = field.type
    if not kind.num_fields:
        return field.with_type(change(kind))
    before = [kind.field(at) for at in range(kind.num_fields)]
    after = [_retyped(member, change) for member in before]
    if after == before:
        return field
    if types.is_map(kind):
        return field.with_type(pyarrow.map_(*after[0].type))
    return field.with_type(pyarrow.large_list(*after) if is_list(kind) else pyarrow.struct(after))
