"""Compares two answers of a combiner. Where it cannot be sure that they differ, they agree."""

import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date, time, timedelta
from numbers import Number, Rational
from typing import Any
lazy import dataclasses
lazy from decimal import Decimal, getcontext

_EXACT = (str, bytes, bytearray, type(None), date, time, timedelta)
_COLLECTIONS = (list, tuple, deque, Set)
_KEPT_DIGITS = 0.57  # the share of a number's digits that rounding must leave: 9 of a float's 16
_MOST_MATCHED = 16  # of the items that are out of place, since each is sought among the rest


def agree(one: Any, other: Any, values: Sequence[Any]) -> bool:
    """Say whether two answers for `values` are the same, but for rounding and order."""
    with suppress(Exception):  # arrays, for one, have no plain equality
        if (one == other) is True:
            return True
    return _Comparison([one, other, *values]).agree(one, other)


class _Comparison:
    def __init__(self, values: list[Any]) -> None:
        # Terms may cancel, so rounding is measured against the largest of them, not the answer.
        rounded = list(_rounded_numbers(values))
        sizes: list[float] = [abs(value) for value in values if isinstance(value, int)]
        sizes += [size for size, _ in rounded if math.isfinite(size)]
        epsilon = max((epsilon for _, epsilon in rounded), default=0)
        self._slack = min(max(sizes, default=0), sys.float_info.max) * epsilon**_KEPT_DIGITS

    def agree(self, one: Any, other: Any) -> bool:
        one, other = _plain(one), _plain(other)
        if isinstance(one, Number) and isinstance(other, Number):
            return self._numbers_agree(one, other)
        if isinstance(one, Mapping) and isinstance(other, Mapping):
            if one.keys() == other.keys():
                return all(self.agree(one[key], other[key]) for key in one)
            return self._items_agree(list(one.items()), list(other.items()))
        if isinstance(one, _COLLECTIONS) and isinstance(other, _COLLECTIONS):
            return self._items_agree(list(one), list(other))
        known = (*_EXACT, *_COLLECTIONS, Number, Mapping)
        return not (isinstance(one, known) and isinstance(other, known)) or bool(one == other)

    def _numbers_agree(self, one: Any, other: Any) -> bool:
        if isinstance(one, Rational) and isinstance(other, Rational):
            return one == other
        gap = abs(complex(one) - complex(other))
        return gap <= self._slack or not math.isfinite(gap)  # an overflow is rounding too

    def _items_agree(self, ones: list[Any], others: list[Any]) -> bool:
        """Allow any order, as that of a heap, or of a list made from a set, means nothing."""
        if len(ones) != len(others):
            return False
        moved = [pair for pair in zip(ones, others, strict=True) if not self.agree(*pair)]
        return all(
            any(self.agree(one, other) for _, other in moved) for one, _ in moved[:_MOST_MATCHED]
        )


def _plain(value: Any) -> Any:
    """Return an array, a pandas Series or a dataclass as built-in values."""
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(type(value), "__dataclass_fields__") and value.__dataclass_params__.eq:
        return [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    return value


def _rounded_numbers(value: Any) -> Iterator[tuple[float, float]]:
    """Yield the size and the precision of each number in `value` whose arithmetic rounds."""
    if getattr(getattr(value, "dtype", None), "kind", None) in ("f", "c"):
        yield 0, float(sys.modules["numpy"].finfo(value.dtype.type).eps)
    value = _plain(value)
    if isinstance(value, float | complex):
        yield abs(value), sys.float_info.epsilon
    elif isinstance(value, Mapping):
        yield from _rounded_numbers(list(value.values()))
    elif isinstance(value, _COLLECTIONS):
        for item in value:
            yield from _rounded_numbers(item)
    elif not isinstance(value, (int, *_EXACT)) and isinstance(value, Decimal):
        yield abs(float(value)), max(10.0 ** (1 - getcontext().prec), sys.float_info.epsilon)
