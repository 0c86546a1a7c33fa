"""The rarer kinds of key, brought down to the plain ones that the key codec writes."""

import sys
from datetime import UTC, date, datetime, timedelta
from typing import Any

from mapreduce.errors import RecordError, shorten

MOMENTS = frozenset({date, datetime})
_DATE, _NAIVE, _AWARE = range(3)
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
}


def number_moment(moment: date) -> tuple[int, int, bool]:
    """Return a moment's kind and number, and whether `moment_of` gives back the same form."""
    if not isinstance(moment, datetime):
        return _DATE, moment.toordinal(), True
    if moment.utcoffset() is None:
        since = moment.replace(tzinfo=None) - _EPOCHS[_NAIVE]
        return _NAIVE, since // _MICROSECOND, moment.tzinfo is None and not moment.fold
    since = moment - _EPOCHS[_AWARE]
    return _AWARE, since // _MICROSECOND, moment.tzinfo is UTC and not moment.fold


def moment_of(kind: int, number: Any) -> date:
    return date.fromordinal(number) if kind == _DATE else _EPOCHS[kind] + number * _MICROSECOND


def plain_key(key: Any) -> tuple[object, bool]:
    """Return the plain key that equals `key`, and whether it can stand for it from here on."""
    if _is_numpy_scalar(key):
        return _numpy_value(key), True
    for base, convert in _AS_BASE.items():
        # pandas' NaT is a datetime that equals nothing, and cannot be converted.
        if isinstance(key, base) and key == key and (plain := convert(key)) == key:
            return plain, False
    raise _not_a_key(key)


def without_numpy(key: object) -> object:
    """Return the form of `key` that a reducer gets."""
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
    if key.dtype.kind == "M" and isinstance(value, int):
        # Finer units than microseconds come out as bare numbers.
        coarse = key.astype("datetime64[us]")
        if coarse == key and isinstance(coarse.item(), datetime):
            return coarse.item()
        raise RecordError(f"the key {key!r} does not fit a datetime; round it to microseconds")
    if key.dtype.kind not in "biufSUM" or type(value) is type(key):
        raise _not_a_key(key)
    return value


def _not_a_key(key: object) -> RecordError:
    return RecordError(
        f"a {type(key).__name__} cannot be a key or be sorted on: {shorten(key)}; "
        "use None, bool, int, float, str, bytes, date, datetime or a tuple of these"
    )
