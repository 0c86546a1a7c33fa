"""The text of the values that the compiled printers have no direct way to write."""

from collections import deque
from collections.abc import Iterator, Mapping, Set, Sized
from datetime import date, time
from enum import Enum
from functools import cache
from typing import Any
lazy import dataclasses
lazy import decimal
lazy import json
lazy import uuid
lazy from numbers import Number

from mapreduce.errors import RecordError, shorten


def as_field(value: Any) -> str:
    """Return `value` as a TSV field, not yet escaped."""
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, date | time | Number | str | Enum):
        return str(value)
    # The text of a container or of a plain object is a `repr`, which may leave things out.
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    is_container = isinstance(value, Sized) and getattr(value, "ndim", 1) > 0
    return str(value) if has_text and not is_container else as_json(value)


def named_fields(record: Any) -> dict[Any, Any] | None:
    """Return the fields of a mapping, dataclass, named tuple or msgspec struct."""
    if isinstance(record, Mapping):
        return dict(record)
    kind = type(record)
    if hasattr(kind, "__dataclass_fields__"):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    names = getattr(kind, "_fields" if isinstance(record, tuple) else "__struct_fields__", None)
    return None if names is None else {name: getattr(record, name) for name in names}


def in_order(values: Set[Any]) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=repr)


def as_json(value: object) -> str:
    try:
        return str(_encoder().encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise RecordError(f"cannot write {shorten(value)} as JSON: {error}") from None


@cache
def _encoder() -> Any:
    return json.JSONEncoder(ensure_ascii=False, default=_as_json_type)


def _as_json_type(value: Any) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Set):
        return in_order(value)
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if (fields := named_fields(value)) is not None:
        return fields
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, deque | range):
        return list(value)
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        value = value.astype(str)  # as a Python value, a time in nanoseconds would be an int
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    if isinstance(value, Iterator):
        raise TypeError("it is a one-pass stream; write list(values)")
    raise TypeError(f"JSON has no {type(value).__name__}; convert it first")
