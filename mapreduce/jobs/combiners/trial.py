"""Tries a combiner on some of a job's own values, grouped in several ways."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from mapreduce.callbacks import task_state
from mapreduce.callbacks.aggregates import Aggregate
from mapreduce.errors import RecordError, shorten
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.combine.combined import Sampler
from mapreduce.resources.budget import Budget
lazy from mapreduce.jobs.combiners.agreement import agree

Combiner = Callable[[list[Any]], Any]
Values = Callable[[], list[Any]]  # fresh copies each time, since a combiner may change its input
_LEAST_TRIALS = 2  # on varied values that each worker makes, whatever they cost
_GRACE_SECONDS, _SHARE = 0.001, 0.005  # further ones may take this long, and this much of the job
_PAUSE = 256  # keys to pass over when that time is spent


class Trial:
    """One worker's checks of a combiner. They are timed, to take little of the job."""

    def __init__(self) -> None:
        self._varied = self._uniform = 0
        self._began = self._spent = 0.0

    def sampler(self, aggregate: Aggregate, codec: Codec, budget: Budget) -> Sampler | None:
        """Return a sampler that checks the combiner, or None if it needs no check."""
        if not aggregate.is_custom:
            return None
        return Sampler(partial(self._try, aggregate.merge), codec, budget.record // 8)

    def _try(self, combiner: Combiner, values: Values, is_varied: bool) -> int:
        """Refuse a combiner that fails. Return how many keys to pass over before the next try."""
        self._began = self._began or time.monotonic()
        is_required = self._varied < _LEAST_TRIALS if is_varied else not self._uniform
        allowed = _GRACE_SECONDS + _SHARE * (time.monotonic() - self._began)
        if not is_required and self._spent > allowed:
            return _PAUSE if self._varied >= _LEAST_TRIALS else 0
        began = time.thread_time()
        with task_state.aside():
            _check(combiner, values)
        self._spent += time.thread_time() - began
        self._varied, self._uniform = self._varied + is_varied, self._uniform + (not is_varied)
        return 0


def _check(combiner: Combiner, sample: Values) -> None:
    def values() -> list[Any]:
        # A key may meet two values at a time, and it takes three to show that a mean is wrong.
        taken = sample()
        while len(taken) < 3:
            taken.append(sample()[-1])
        return taken

    try:
        cause = next(_differences(combiner, values), None)
    except Exception:
        return  # the job never makes these very calls, and its own report their errors
    if cause:
        raise RecordError(
            f"the combiner's answer depends on how the values are grouped:\n{cause}\n"
            "a combiner also gets its own earlier results. Use a reducer, len, mr.mean or a "
            "tuple of combiners; for a sketch or a sample, pass mr.unchecked(combiner)"
        )


def _differences(combiner: Combiner, values: Values) -> Iterator[str]:
    given = values()
    expected, count = combiner(values()), len(given)
    for spans in [(0, count - 1)], [(1, count)], [(0, count // 2), (count // 2, count)]:
        answer = combiner(_grouped(values(), spans, combiner))
        if not agree(expected, answer, given):
            calls = _grouped(list(map(shorten, given)), spans, _as_call)
            yield (
                f"  {_as_call(list(map(shorten, given)))} is {shorten(expected)}\n"
                f"  {_as_call(calls)} is {shorten(answer)}"
            )


def _grouped(values: list[Any], spans: list[tuple[int, int]], combiner: Combiner) -> list[Any]:
    """Replace each span of `values` with what it combines to."""
    for start, end in reversed(spans):
        values[start:end] = [combiner(values[start:end])]
    return values


def _as_call(arguments: list[str]) -> str:
    return f"combiner([{', '.join(arguments)}])"
