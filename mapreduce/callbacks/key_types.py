"""The rarer kinds of key, brought down to the plain ones that the key codec writes."""

import math
import sys
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
lazy from decimal import Decimal
lazy from uuid import UUID

from mapreduce.errors import RecordError, shorten

NUMBERED = frozenset({date, datetime, time, timedelta})  # and UUID, which is slow to import
_DATE, _NAIVE, _AWARE, _NAIVE_TIME, _AWARE_TIME, _DURATION, _UUID = range(7)
_MOST_PLACES = 10_000  # of a Decimal; 1e999999999 would take gigabytes
_MICROSECOND = timedelta(microseconds=1)
_EPOCHS = {_NAIVE: datetime.min, _AWARE: datetime.min.replace(tzinfo=UTC)}
# Each gives the base type's own value, whatever a subclass does to `__str__` and its like.
_AS_BASE: dict[type, Any] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes.__bytes__,
    tuple: tuple,
    datetime: lambda key: datetime.combine(datetime.date(key), datetime.timetz(key)),
    date: lambda key: date.fromordinal(key.toordinal()),
    time: lambda key: datetime.combine(date.min, key).timetz(),
    timedelta: lambda key: timedelta(key.days, key.seconds, key.microseconds),
}


class Numbered(NamedTuple):
    """A key that is written as its kind and a number."""

    kind: int
    number: int


class Fractional(NamedTuple):
    """A Decimal that equals no int or float."""

    floor: int
    below: float  # the nearest float that is less, which places it among the floats
    digits: bytes  # of what it has above `floor`


def number_of(key: Any) -> tuple[int, int, bool]:
    """Return a key's kind and number, and whether `from_number` gives back the very same."""
    if type(key) is datetime:
        return _number_datetime(key)
    if type(key) is date:
        return _DATE, key.toordinal(), True
    if type(key) is timedelta:
        return _DURATION, key // _MICROSECOND, True
    since, offset = datetime.combine(date.min, key, None) - datetime.min, key.utcoffset()
    if offset is None:
        return _NAIVE_TIME, since // _MICROSECOND, key.tzinfo is None and not key.fold
    return _AWARE_TIME, (since - offset) // _MICROSECOND, False


def _number_datetime(moment: datetime) -> tuple[int, int, bool]:
    if moment.utcoffset() is None:
        since = moment.replace(tzinfo=None) - _EPOCHS[_NAIVE]
        return _NAIVE, since // _MICROSECOND, moment.tzinfo is None and not moment.fold
    since = moment - _EPOCHS[_AWARE]
    return _AWARE, since // _MICROSECOND, moment.tzinfo is UTC and not moment.fold


def from_number(kind: int, number: Any) -> object:
    if kind == _DATE:
        return date.fromordinal(number)
    if kind == _UUID:
        return UUID(int=number)
    since = number * _MICROSECOND
    if kind in _EPOCHS:
        return _EPOCHS[kind] + since
    if kind == _DURATION:
        return since
    clock = (datetime.min + since % timedelta(days=1)).time()
    return clock if kind == _NAIVE_TIME else clock.replace(tzinfo=UTC)


def from_digits(floor: int, digits: bytes) -> object:
    places = len(digits)
    scaled = Decimal(floor * 10**places + int(Decimal(digits.decode())))
    sign, figures, _ = scaled.as_tuple()
    return Decimal((sign, figures, -places))  # arithmetic would round


def _plain_decimal(key: Decimal) -> tuple[object, bool]:
    if not key.is_finite():
        return math.nan if key.is_nan() else float(key), False
    places = -int(key.as_tuple().exponent)
    if max(abs(places), key.adjusted()) > _MOST_PLACES:
        raise RecordError(f"a Decimal key may have {_MOST_PLACES:,} places, not {shorten(key)}")
    numerator, denominator = key.as_integer_ratio()
    (floor, rest), near = divmod(numerator, denominator), float(key)
    if not rest or (exact := Decimal.from_float(near)) == key:
        return near if rest else floor, False
    digits = str(Decimal(rest * 10**places // denominator)).zfill(places)
    below = near if exact < key else math.nextafter(near, -math.inf)
    return Fractional(floor, below, digits.rstrip("0").encode()), digits[-1] != "0"


class KeyIsArray(RecordError):
    """A mapper's array stands for many keys. Nothing else may give one."""


def is_array(given: Any) -> bool:
    """Say whether this is an array of one dimension, from NumPy or in Arrow's memory."""
    if "numpy" in sys.modules and isinstance(given, sys.modules["numpy"].ndarray):
        return bool(given.ndim == 1)
    kind = type(given)
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return is_arrow and not hasattr(kind, "columns")


def holds_array(key: object) -> bool:
    return any(map(holds_array, key)) if type(key) is tuple else is_array(key)


def plain_key(key: Any) -> tuple[object, bool]:
    """Return the plain key that equals `key`, and whether it can stand for it from here on."""
    if _is_numpy_scalar(key):
        return _numpy_value(key), True
    if is_array(key):
        raise KeyIsArray("an array can be a key only in the pairs that a mapper yields")
    if "decimal" in sys.modules and isinstance(key, Decimal):
        plain, is_exact = _plain_decimal(key)
        return plain, is_exact and type(key) is Decimal
    if "uuid" in sys.modules and isinstance(key, UUID):
        return Numbered(_UUID, key.int), type(key) is UUID
    for base, convert in _AS_BASE.items():
        # pandas' NaT is a datetime that equals nothing, and cannot be converted.
        if isinstance(key, base) and key == key and (plain := convert(key)) == key:
            return plain, False
    raise _not_a_key(key)


def without_numpy(key: object) -> object:
    """Return `key` as a reducer gets it."""
    if type(key) is tuple:
        return tuple(map(without_numpy, key))
    return _numpy_value(key) if _is_numpy_scalar(key) else key


def is_narrow_integer(value: Any) -> bool:
    """Say whether a value is summed as an int: a bool, or one of NumPy's, which would wrap."""
    return type(value) is bool or (_is_numpy_scalar(value) and value.dtype.kind in "biu")


def _is_numpy_scalar(key: object) -> bool:
    # NumPy is slow to import, and no key can be one of its scalars until someone has.
    return "numpy" in sys.modules and isinstance(key, sys.modules["numpy"].generic)


def _numpy_value(key: Any) -> object:
    value = key.item()
    if key.dtype.kind in "Mm" and isinstance(value, int):
        # Finer units than microseconds come out as bare numbers.
        coarse = key.astype(f"{key.dtype.kind}8[us]")
        if coarse == key and isinstance(coarse.item(), datetime | timedelta):
            return coarse.item()
        fitting = "datetime" if key.dtype.kind == "M" else "timedelta"
        raise RecordError(f"the key {key!r} does not fit a {fitting}; round it to microseconds")
    if key.dtype.kind not in "biufSUMm" or type(value) is type(key):
        raise _not_a_key(key)
    return value


def _not_a_key(key: object) -> RecordError:
    return RecordError(
        f"a {type(key).__name__} cannot be a key or be sorted on: {shorten(key)}; "
        "use None, bool, int, float, Decimal, str, bytes, date, datetime, time, timedelta, UUID "
        "or a tuple of these"
    )
