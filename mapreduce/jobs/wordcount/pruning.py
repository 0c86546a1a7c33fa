"""A first pass for `--top`, which finds the keys that are too rare to be worth counting."""

import math
from bisect import bisect_left
from typing import NamedTuple

from mapreduce.engine.stage import Stage, Stages, Step, joined
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.kernels.combine.upper_bounds import Totals
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.pieces import Piece, PieceInput, chunks_of

_SAMPLE_BYTES, _LEAST_SHARE = 64 * MIB, 16  # a first look reads no more, and one part in so many
_MARGIN = 8  # counters that are kept for each place in the top
_REPEATS = 8  # keys that come more often than this, on average, are cheap to count
_LEAST_COUNT = 8  # below this, chance alone could make a counter stand out


class Cutoff(NamedTuple):
    """No key whose bit is clear in `bitmap` has a count of `least` or more."""

    least: int
    bitmap: bytes


class _Top(NamedTuple):
    keys: int
    is_sample: bool


def find_cutoff(bound: Step[InputSplit, list[Piece]], top: int, size: int) -> Stages[Cutoff | None]:
    """Return None as soon as pruning seems not to pay. `bound` reads one part in `task.shared`."""
    for share in (max(size // _SAMPLE_BYTES, _LEAST_SHARE), 1):
        pieces = yield from joined(Stage("bound", bound, shared=share))
        counted = PieceInput("the bounds on the counts", pieces, _Top(top, share > 1))
        [cutoff] = yield from Stage("bound", cut, [counted]).values()
        if cutoff is None:
            break
    return cutoff


def cut(context: TaskContext, counted: PieceInput[_Top]) -> Cutoff | None:
    size, (top, is_sample) = context.budget.counters, counted.settings
    totals = Totals(size, chunks_of(counted.pieces))
    count = max(_largest(totals, max(_MARGIN * top, size // 128)), 1)
    # With few distinct keys one pass is quicker, and with flat counts the top would not be sure.
    is_varied = not is_sample or _distinct(totals, size) * _REPEATS >= totals.total()
    is_skewed = totals.at_least(max(2 * count, _LEAST_COUNT)) >= top
    return Cutoff(count, totals.bitmap(count)) if is_varied and is_skewed else None


def _distinct(totals: Totals, size: int) -> float:
    """Estimate how many keys there are, from the counters that none has reached."""
    return size * math.log(size / max(size - totals.at_least(1), 1))


def _largest(totals: Totals, rank: int) -> int:
    """Return the value of the counter at this rank, from the largest down."""
    most = totals.total() // rank
    return bisect_left(range(1, most + 1), True, key=lambda least: totals.at_least(least) < rank)
