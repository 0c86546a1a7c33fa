"""The types that `types=` can give a column: how a cell becomes one, and what Arrow calls it."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
lazy from datetime import date, datetime
lazy from decimal import Decimal

lazy import pyarrow

from mapreduce.arguments import check_names
from mapreduce.errors import UsageError, shorten

_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


class BadCell(ValueError):
    def __init__(self, name: str, kind: type, cell: object) -> None:
        super().__init__(f"the field {name!r} must be of type {kind.__name__}, not {shorten(cell)}")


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


@cache
def _parsers() -> dict[type, Callable[[str], Any]]:
    return {
        int: int,
        float: float,
        bool: lambda cell: _TRUTHS[cell.strip().lower()],
        str: str,
        Decimal: Decimal,
        date: lambda cell: date.fromisoformat(cell.strip()),
        datetime: lambda cell: datetime.fromisoformat(cell.strip()),
    }


@cache
def arrow_type(kind: type) -> Any:
    return {
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        bool: pyarrow.bool_(),
        str: pyarrow.string(),
        Decimal: pyarrow.decimal128(38, 18),
        date: pyarrow.date32(),
        datetime: pyarrow.timestamp("us"),  # a time with an offset is stored as UTC
    }[kind]
