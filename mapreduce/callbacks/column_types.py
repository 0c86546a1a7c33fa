"""The type of a column: which values it takes, how it widens, and what is stored for each."""

import math
from collections import deque
from collections.abc import Set
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from typing import Any
lazy from decimal import Decimal
lazy from uuid import UUID

from mapreduce.callbacks.output_fallbacks import in_order, named_fields
from mapreduce.errors import RecordError, shorten

INT64, UINT64 = range(-(2**63), 2**63), range(2**64)
EXACT = 2**53  # a float holds every integer up to this
DECIMAL128_DIGITS, _MOST_DIGITS = 38, 76
_MOST_FIELDS, _DEEPEST = 4096, 30
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_BUILT_IN = {kind: kind.__name__ for kind in (bool, int, float, str, bytes, list, dict)}


class ColumnType:
    """It widens to fit the values that it meets, unless a schema has `declared` it."""

    # The defaults are shared, since the driver holds a type for each column of each part.
    example = ""
    declared = ""
    is_closed = False  # to more fields
    is_nullable = True
    low, high = 0, EXACT  # integers in this range need no further check
    largest = math.inf  # float
    step = 1  # in microseconds
    length: int | None = None  # of bytes or a list, if it is fixed
    digits = scale = 0  # a decimal's, before and after the point

    def __init__(self, path: tuple[str, ...] = (), kind: str = "null") -> None:
        self.path, self.kind = path, kind
        self.children: dict[str, ColumnType] = {}  # a list has one, whose name is empty

    def child(self, name: Any) -> ColumnType:
        """Return the type of a field, which may be new."""
        if name in self.children:
            return self.children[name]
        if self.is_closed:
            where = "schema" if self.declared else "header"
            field = shorten(_dotted((*self.path, str(name))))
            raise RecordError(f"the field {field} is not in the {where}; add it, or drop it")
        self._check_new_field(name)
        return self.children.setdefault(name, ColumnType((*self.path, str.__str__(name))))

    def _check_new_field(self, name: Any) -> None:
        if len(self.children) >= _MOST_FIELDS:
            raise self.error(f"there are over {_MOST_FIELDS} keys; make it a map with schema=")
        if len(self.path) >= _DEEPEST:
            raise self.error(f"values are nested over {_DEEPEST} deep; flatten them")
        if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
            raise self.error(f"the key {shorten(name)} is no name; make it a map with schema=")

    def admit(self, value: Any) -> Any:
        """Return what is stored for `value`: None, an int, float, str, bytes, list or dict."""
        try:
            kind, stored = _classified(value)
        except ValueError as error:
            raise self.error(f"{shorten(value)} {error}") from None
        if kind == "null":
            if not self.is_nullable:
                raise self.error("there is no value, and the schema needs one")
            return None
        if self.declared:
            return self._as_declared(kind, stored, value)
        if kind != self.kind and (kind, self.kind) != ("int", "float"):
            self._widen_kind(kind, shorten(value))
        if kind == "int":
            self._widen_range(stored, stored)
            return float(stored) if self.kind == "float" else stored
        if kind == "decimal":
            self._widen_digits(*_digits_of(stored))
            return f"{stored:f}"
        return stored

    def merge(self, other: ColumnType) -> None:
        """Widen to fit all that `other` has met."""
        if other.kind not in ("null", self.kind):
            self._widen_kind(other.kind, other.example)
        self._widen_range(other.low, other.high)
        self._widen_digits(other.digits, other.scale)
        for name, child in other.children.items():
            self.child(name).merge(child)

    def error(self, cause: str) -> RecordError:
        return RecordError(
            f"in the field {shorten(_dotted(self.path))}: {cause}" if self.path else cause
        )

    def _widen_kind(self, kind: str, example: str) -> None:
        if self.kind != "null" and {kind, self.kind} != {"int", "float"}:
            remedy = "convert one of them"
            if self.path[-1:] == ("",):
                remedy += ", or name a tuple's fields with header= or a dict"
            raise self.error(
                f"no type holds both {example} ({kind}) and {self.example} ({self.kind}); {remedy}"
            )
        if self.kind != "float":
            self.kind, self.example = kind, example
        if self.kind == "float":
            self._widen_range(0, 0)  # refuses the large integers that came before

    def _widen_range(self, low: int, high: int) -> None:
        """Widen in a few large steps, so that few integers come here."""
        low, high = min(low, self.low), max(high, self.high)
        if self.kind == "float" and max(high, -low) > EXACT:
            raise self.error("a float would round integers beyond 2**53; convert them")
        if not any(low in limits and high in limits for limits in (INT64, UINT64)):
            raise self.error("the integers do not fit in 64 bits; yield Decimal or str")
        self.low = next(limit for limit in (0, -EXACT, INT64[0]) if limit <= low)
        self.high = next(limit for limit in (EXACT, INT64[-1], UINT64[-1]) if limit >= high)

    def _widen_digits(self, digits: int, scale: int) -> None:
        self.digits, self.scale = max(self.digits, digits), max(self.scale, scale)
        if self.digits + self.scale > _MOST_DIGITS:
            raise self.error(f"the decimals need over {_MOST_DIGITS} digits; round them")

    def _as_declared(self, kind: str, stored: Any, value: Any) -> Any:
        match self.kind, kind:
            case "float", "int" if self.low <= stored <= self.high:
                return float(stored)
            case "float", "float" if not self.largest < abs(stored) < math.inf:
                return stored
            case "decimal", "int" | "decimal":
                if text := self._decimal_text(Decimal(stored)):
                    return text
            case "map", "dict":
                return [{"key": key, "value": item} for key, item in stored.items()]
            case "map", "list" if all(type(one) is tuple and len(one) == 2 for one in stored):
                return [{"key": key, "value": item} for key, item in stored]
            case _ if kind == self.kind != "float" and self._is_within_limits(stored):
                return stored
        raise self.error(f"{shorten(value)} is no {self.declared}; convert it, or change schema=")

    def _is_within_limits(self, stored: Any) -> bool:
        if isinstance(stored, int):
            return self.low <= stored <= self.high and not stored % self.step
        return self.length is None or len(stored) == self.length

    def _decimal_text(self, number: Decimal) -> str | None:
        if _digits_of(number)[0] > self.digits:
            return None
        text = f"{number:.{self.scale}f}"
        return text if Decimal(text) == number else None


def _dotted(path: tuple[str, ...]) -> str:
    return ".".join(filter(None, path))


def _digits_of(number: Decimal) -> tuple[int, int]:
    digits = max(number.adjusted() + 1, 0) if number else 0
    return digits, max(-int(number.as_tuple().exponent), 0)


def _classified(value: Any) -> tuple[str, Any]:
    """Return a value's kind and plain form, or raise a `ValueError` that ends a sentence."""
    if kind := _BUILT_IN.get(type(value)):
        return kind, value
    match value:
        case None:
            return "null", None
        case date() | time() | timedelta():
            return _classified_time(value)
        case Decimal():
            if not value.is_finite():
                raise ValueError("is not finite; yield None or a float")
            return "decimal", value
        case Enum():
            return _classified(value.value)
        case str():
            return "str", str.__str__(value)
        case int():
            return "int", int(value)
        case float():
            return "float", float(value)
        case bytes() | bytearray() | memoryview():
            return "bytes", bytes(value)
        case UUID():
            return "uuid", value.bytes
    return _classified_container(value)


def _classified_container(value: Any) -> tuple[str, Any]:
    if (fields := named_fields(value)) is not None:
        return "dict", fields
    if isinstance(value, list | tuple | deque | range):
        return "list", list(value)
    if isinstance(value, Set):
        return "list", in_order(value)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):
        # As a Python value, NumPy's time in nanoseconds would be an int.
        if "ns" in str(value.dtype):
            coarse = value.astype(f"{value.dtype.kind}8[us]")
            if ((coarse != value) & (value == value)).any():
                raise ValueError("has nanoseconds; round it, or yield an int")
            value = coarse
        if not isinstance(value.flat[0].item() if value.size else None, date | timedelta | None):
            raise ValueError("is beyond Python's times; yield an int")
    if hasattr(value, "tolist") and type(plain := value.tolist()) is not type(value):
        return _classified(plain)
    raise ValueError(f"is a {type(value).__name__}, which no column holds; convert it first")


def _classified_time(value: date | time | timedelta) -> tuple[str, Any]:
    if value != value:  # pandas' NaT
        return "null", None
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise ValueError("has nanoseconds; round it, or yield an int")
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            return "naive datetime", (value - _EPOCH) // _MICROSECOND
        return "aware datetime", (value - _UTC_EPOCH) // _MICROSECOND
    if isinstance(value, date):
        return "date", value.toordinal() - _EPOCH.toordinal()
    if isinstance(value, time):
        if value.tzinfo is not None:
            raise ValueError("has a time zone; yield a datetime")
        return "time", (datetime.combine(_EPOCH, value) - _EPOCH) // _MICROSECOND
    if (microseconds := value // _MICROSECOND) not in INT64:
        raise ValueError("is too long; yield its total_seconds()")
    return "timedelta", microseconds
