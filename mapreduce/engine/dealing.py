"""How large tasks are: the stretches of input that they get, and the number of key ranges."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat

from mapreduce.budget import Budget
from mapreduce.engine.task import Stretch
from mapreduce.inputs.plans import Plan
from mapreduce.inputs.segments import Segment

_MOST_SEGMENTS = 16_384  # of an open stretch, which the driver keeps for a retry
_LIGHT_TASKS = 4  # a light job gets through this many tasks' input in the time of one
_RANGES_PER_WORKER = 16  # enough that workers end together

More = Callable[[], list[Segment]]


def closed_stretches(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[Stretch, More]]:
    """Deal in rounds that shrink, so that tasks are few and yet workers end together."""
    return _stretches(number, plan, _shrinking_costs(plan.cost, budget))


def even_stretches(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[Stretch, More]]:
    """Deal few and equal tasks, for a job whose input costs little beside its vocabulary."""
    rounds = plan.cost // (budget.workers * _LIGHT_TASKS * budget.task) + 1
    return _stretches(number, plan, repeat(plan.cost // (rounds * budget.workers) + 1))


def open_stretches(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[Stretch, More]]:
    """Deal a handful at a time to whichever task asks.

    Each task writes out its whole vocabulary, and this way a worker needs only one task.
    """
    handful = min(max(plan.cost // (16 * budget.workers), budget.window // 4, 1), 2 * budget.piece)
    while segments := plan.take(handful):
        stretch = Stretch(number, segments, is_open=True)
        yield stretch, partial(_extend, stretch, plan, handful, [16 * budget.task])


def _stretches(number: int, plan: Plan, costs: Iterator[int]) -> Iterator[tuple[Stretch, More]]:
    for cost in costs:
        if not (segments := plan.take(cost)):
            return
        yield Stretch(number, segments), list


def _extend(stretch: Stretch, plan: Plan, handful: int, room: list[int]) -> list[Segment]:
    if room[0] <= 0 or len(stretch.segments) >= _MOST_SEGMENTS:
        return []
    segments = plan.take(handful)
    stretch.segments.extend(segments)
    for segment in segments:
        # Spooled input takes up scratch until its task ends, so such tasks end sooner.
        room[0] -= segment.size * (16 if plan.spool_file(segment) else 1)
    return segments


def _shrinking_costs(total: int, budget: Budget) -> Iterator[int]:
    left, workers = total, budget.workers
    while True:
        is_last_round = workers == 1 or left <= total // 16
        cost = min(int(left * (1 if is_last_round else 0.8)) // workers + 1, budget.task)
        yield from repeat(cost, workers)
        if (left := left - cost * workers) <= 0:
            yield from repeat(cost)


def range_count(size: int, budget: Budget) -> int:
    workers = budget.workers
    rounds = min(size // (workers * budget.piece), _RANGES_PER_WORKER) if workers > 1 else 0
    return workers * max(rounds, size // (workers * budget.task) + 1)
