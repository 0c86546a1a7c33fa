"""The combiners that the engine knows, and how any combiner becomes an `Aggregate`."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from mapreduce.arguments import check_integer, check_plain_functions
from mapreduce.callbacks import aggregates
from mapreduce.errors import UsageError
from mapreduce.jobs.combiners.checks import Unchecked, check_combiner


def mean(values: Iterable[Any]) -> Any:
    """Return the mean. As a combiner it is exact however the values are grouped, and compiled.

    Args:
        values: At least one number.

    >>> import mapreduce as mr
    >>> dict(mr.run(mr.items([("a", 1), ("a", 2), ("a", 6)]), combiner=mr.mean))
    {'a': 3.0}
    """
    listed = list(values)
    return sum(listed) / len(listed)


def largest[V](n: int, key: Callable[[V], Any] | None = None) -> Callable[[Iterable[V]], list[V]]:
    """Return a combiner that lists the `n` largest values, in order, the earlier of equals first.

    Args:
        n: How many to keep for each key.
        key: Gives what a value is compared by.

    >>> import mapreduce as mr
    >>> words = mr.items([("w", "fox"), ("w", "quick"), ("w", "brown")])
    >>> dict(mr.run(words, combiner=mr.largest(2, key=len)))
    {'w': ['quick', 'brown']}
    """
    check_plain_functions(key=key)
    return aggregates.Largest(check_integer("n", n, 1, sys.maxsize), key)


def aggregate_of(combiner: Any, is_in_tuple: bool = False) -> aggregates.Aggregate:
    """Check a combiner, and return how the engine runs it."""
    if isinstance(combiner, tuple):
        if not combiner or None in combiner:
            raise UsageError("a tuple of combiners needs a function for each position")
        return aggregates.Positional([aggregate_of(member, True) for member in combiner])
    function = combiner.func if isinstance(combiner, Unchecked) else combiner
    if function is min or function is max:
        return (aggregates.ExtremeInTuple if is_in_tuple else aggregates.Extreme)(function)
    if isinstance(function, aggregates.Largest):
        return function
    for known, kind in (sum, aggregates.Sum), (len, aggregates.Count), (mean, aggregates.Mean):
        if function is known:
            return kind()
    check_combiner(combiner)
    return aggregates.Custom(combiner, is_checked=not isinstance(combiner, Unchecked))
