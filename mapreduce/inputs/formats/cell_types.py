"""The types that `types=` can give a column: how a cell becomes one, and what Arrow calls it."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from operator import itemgetter
from types import NoneType
from typing import Any
lazy from datetime import date, datetime
lazy from decimal import Decimal

lazy import pyarrow

from mapreduce.arguments import check_names
from mapreduce.errors import UsageError, shorten
from mapreduce.inputs.formats.fields import NoSuchField

DECIMAL_DIGITS, DECIMAL_PLACES = 38, 18  # in Arrow
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_find_nanoseconds = re.compile(r"[.,]\d{6}0*[1-9]").search


class BadCell(ValueError):
    def __init__(self, name: str, kind: type, cell: object) -> None:
        fault = f"must be of type {kind.__name__}, not {shorten(cell)}"
        if kind is datetime and isinstance(cell, str) and _find_nanoseconds(cell):
            fault += ": a datetime holds no nanoseconds, so read it as a str"
        super().__init__(f"the field {name!r} {fault}")


def check_types(types: object) -> dict[str, type]:
    if not isinstance(types, Mapping) or not types:
        raise UsageError(f'types must be a dict such as {{"price": float}}, not {shorten(types)}')
    check_names("types", list(types))
    for name, kind in types.items():
        if not isinstance(kind, type) or kind not in _parsers():
            raise UsageError(
                f"the type of {name!r} must be int, float, bool, str, Decimal, date or datetime, "
                f"not {shorten(kind)}"
            )
    return dict(types)


def convert(name: str, kind: type, cell: str) -> Any:
    """Return the value of a cell of text in the column `name`, or raise `BadCell`."""
    if not cell and kind is not str:
        return None
    try:
        return _parsers()[kind](cell)
    except ValueError, ArithmeticError, KeyError:
        raise BadCell(name, kind, cell) from None


def convert_records(records: list[Any], types: dict[str, type], field: str | None) -> list[Any]:
    """Do as `convert_record` for many. In JSON, most columns have their type already."""
    pending = {}
    for name, kind in types.items():
        values = records if field is not None else map(itemgetter(name), records)
        with suppress(KeyError, TypeError):  # `convert_record` will say what is wrong
            if set(map(type, values)) <= {kind, NoneType}:
                continue
        pending[name] = kind
    return [convert_record(record, pending, field) for record in records] if pending else records


def convert_record(record: Any, types: dict[str, type], field: str | None) -> Any:
    """Convert the members of a dict in place, or else the bare value of `field`."""
    if field is not None:
        return _convert_value(field, types[field], record)
    names = record if isinstance(record, dict) else ()
    for name, kind in types.items():
        if name not in names:
            raise NoSuchField(name, names)
        record[name] = _convert_value(name, kind, record[name])
    return record


def _convert_value(name: str, kind: type, value: Any) -> Any:
    """Convert a JSON value. A string is a cell, and a number must suit the type."""
    if value is None or type(value) is kind:
        return value
    if type(value) is str:
        return convert(name, kind, value)
    if type(value) in (int, float) and kind in (float, Decimal):
        return convert(name, kind, repr(value))
    if type(value) is float and kind is int and value.is_integer() and abs(value) < 1 << 53:
        return int(value)
    raise BadCell(name, kind, value)


@cache
def _parsers() -> dict[type, Callable[[str], Any]]:
    return {
        int: int,
        float: float,
        bool: lambda cell: _TRUTHS[cell.strip().lower()],
        str: str,
        Decimal: Decimal,
        date: lambda cell: date.fromisoformat(cell.strip()),
        datetime: _parse_datetime,
    }


def _parse_datetime(cell: str) -> datetime:
    if ("." in cell or "," in cell) and _find_nanoseconds(cell):  # which Python would drop
        raise ValueError(cell)
    return datetime.fromisoformat(cell.strip())


@cache
def arrow_type(kind: type) -> Any:
    return {
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        bool: pyarrow.bool_(),
        str: pyarrow.string(),
        Decimal: pyarrow.decimal128(DECIMAL_DIGITS, DECIMAL_PLACES),
        date: pyarrow.date32(),
        datetime: pyarrow.timestamp("us"),  # a time with an offset is stored as UTC
    }[kind]
