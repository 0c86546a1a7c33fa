"""The text of the values that the compiled printers have no direct way to write."""

from collections.abc import Iterator, Set
from datetime import date, time
from functools import cache
from typing import Any
lazy import dataclasses
lazy import decimal
lazy import json
lazy import uuid

from mapreduce.errors import RecordError, shorten


def as_field(value: Any) -> str:
    """Return `value` as a TSV field, not yet escaped."""
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, Set | Iterator) or getattr(value, "ndim", 0) > 0:
        return as_json(value)
    return str(value)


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
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        value = value.astype(str)  # as a Python value, a time in nanoseconds would be an int
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    if isinstance(value, Iterator):
        raise TypeError("it is a one-pass stream; write list(values)")
    raise TypeError(f"JSON has no {type(value).__name__}; convert it first")
