"""Combiners as the engine runs them: on states, which for a mean or a count are not values.

Each value is lifted to a state where it is emitted. States are merged any number of times, and a
key's last state is finished. The kernels do the same for numbers, and make the same states.
"""

import math
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple
lazy from heapq import nlargest

from mapreduce.callbacks.key_types import is_narrow_integer
from mapreduce.errors import RecordError, shorten


class PartialSum(NamedTuple):
    """A sum of floats, with what rounding has dropped from it so far."""

    total: float
    error: float


class Aggregate:
    """One combiner, in the three steps."""

    operations: tuple[str, ...] = ()  # what the kernels do with each number of a value, if they can
    is_tuple = False
    is_custom = False  # the user's code merges, and may not be associative
    native: object = None  # sum, min or max, if the kernels can merge with that

    def lift(self, value: Any) -> Any:
        return value

    def merge(self, states: list[Any]) -> Any:
        raise NotImplementedError

    def finish(self, state: Any) -> Any:
        return state


class Custom(Aggregate):
    """The user's own combiner, whose states are values."""

    def __init__(self, combiner: Callable[[list[Any]], Any], is_checked: bool) -> None:
        self.merge, self.is_custom = combiner, is_checked  # type: ignore[method-assign,assignment]


class Sum(Aggregate):
    operations, native = ("sum",), sum

    def lift(self, value: Any) -> Any:
        return int(value) if type(value) is not int and is_narrow_integer(value) else value

    def merge(self, states: list[Any]) -> Any:
        terms = [term for one in states for term in (one if type(one) is PartialSum else (one,))]
        total = sum(terms)
        if type(total) is not float or not math.isfinite(total):
            return total
        error = sum([*terms, -total])
        return PartialSum(total, error) if error and math.isfinite(error) else total

    def finish(self, state: Any) -> Any:
        return state.total + state.error if type(state) is PartialSum else state


class Count(Aggregate):
    operations, native = ("len",), sum

    def lift(self, value: Any) -> int:
        return 1

    def merge(self, states: list[int]) -> int:
        return sum(states)


class Mean(Aggregate):
    """A state is a sum's state and a count."""

    operations = ("mean",)
    _sum = Sum()

    def lift(self, value: Any) -> Any:
        return self._sum.lift(value), 1

    def merge(self, states: list[Any]) -> Any:
        return self._sum.merge([total for total, _ in states]), sum(count for _, count in states)

    def finish(self, state: Any) -> Any:
        return self._sum.finish(state[0]) / state[1]


class Extreme(Aggregate):
    """`min` or `max`. Alone, the kernels see to a NaN."""

    def __init__(self, choose: Any) -> None:
        self.merge = self.native = choose  # type: ignore[method-assign]
        self.operations = (choose.__name__,)


class _NanFirst(NamedTuple):
    """Values that start with a NaN. It wins if nothing comes before it, and else the rest count."""

    nan: float
    rest: list[Any]  # the best of them, if there are any


class ExtremeInTuple(Aggregate):
    def __init__(self, choose: Any) -> None:
        self._choose, self.operations = choose, (choose.__name__,)

    def lift(self, value: Any) -> Any:
        return _NanFirst(value, []) if isinstance(value, float) and math.isnan(value) else value

    def merge(self, states: list[Any]) -> Any:
        rest = [v for one in states for v in (one.rest if type(one) is _NanFirst else (one,))]
        if type(states[0]) is _NanFirst:
            return _NanFirst(states[0].nan, [self._choose(rest)] if rest else [])
        return self._choose(rest)

    def finish(self, state: Any) -> Any:
        return state.nan if type(state) is _NanFirst else state


class Largest(Aggregate):
    """A state is a list of the largest values so far."""

    def __init__(self, count: int, key: Callable[[Any], Any] | None) -> None:
        self._count, self._key = count, key

    def __call__(self, values: Iterable[Any]) -> list[Any]:
        return nlargest(self._count, values, key=self._key)

    def lift(self, value: Any) -> list[Any]:
        return [value]

    def merge(self, states: list[list[Any]]) -> list[Any]:
        return self(list(chain.from_iterable(states)))


class Positional(Aggregate):
    """A tuple of combiners, each for its position in the values."""

    is_tuple = True

    def __init__(self, members: list[Aggregate]) -> None:
        self._members = members
        self.is_custom = any(member.is_custom for member in members)
        if all(member.operations and not member.is_tuple for member in members):
            self.operations = tuple(member.operations[0] for member in members)

    def lift(self, value: Any) -> Any:
        if not isinstance(value, tuple | list) or len(value) != len(self._members):
            count = len(self._members)
            raise RecordError(f"{count} combiners need a tuple of {count}, not {shorten(value)}")
        return tuple(member.lift(one) for member, one in zip(self._members, value, strict=True))

    def merge(self, states: list[Any]) -> Any:
        columns = zip(self._members, zip(*states, strict=True), strict=True)
        return tuple(member.merge(list(column)) for member, column in columns)

    def finish(self, state: Any) -> Any:
        return tuple(member.finish(one) for member, one in zip(self._members, state, strict=True))
