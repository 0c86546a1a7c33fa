"""Refuses what cannot be a combiner before the job starts, and exempts one from its trial."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mapreduce.arguments import check_functions
from mapreduce.errors import UsageError, shorten

Combiner = Callable[[Any], Any] | tuple[Any, ...]
# Given their own earlier results, these return wrong answers and no error.
_NOT_ASSOCIATIVE = {
    "builtins": ("list", "tuple", "set", "frozenset", "sorted"),
    "collections": ("Counter",),
    "numpy": ("mean", "average", "median", "std", "var"),
    "statistics": ("mean", "fmean", "median", "mode", "stdev", "variance"),
}


class Unchecked(partial[Any]):
    """A combiner whose answer may depend on how its values are grouped."""


def unchecked[V](combiner: Callable[[list[V]], V]) -> Callable[[list[V]], V]:
    """Exempt a combiner from the check that its answer is the same however values are grouped.

    Args:
        combiner: One whose answer may rightly vary, such as the merge of sketches or samples.

    >>> import mapreduce as mr
    >>> def pick(values):
    ...     return values[len(values) // 2]
    >>> pairs = mr.items(("n", n) for n in range(100))
    >>> dict(mr.run(pairs, combiner=mr.unchecked(pick)))["n"] in range(100)
    True
    """
    if not callable(combiner):
        raise UsageError(f"mr.unchecked takes a combiner, not {shorten(combiner)}")
    return Unchecked(combiner)


def check_combiner(combiner: object) -> None:
    check_functions(combiner=combiner)
    name = getattr(combiner, "__name__", None)
    if name in _NOT_ASSOCIATIVE.get(getattr(combiner, "__module__", ""), ()):
        raise UsageError(
            f"{name} cannot be a combiner, which also gets its own earlier results; "
            "call it in a reducer or in compute, or use mr.mean"
        )
