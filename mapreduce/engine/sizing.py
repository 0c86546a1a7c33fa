"""How large tasks are: the input splits that they get, and the number of key ranges."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat

from mapreduce.engine.setup import Input, Workers
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.inputs.plans import Plan
from mapreduce.inputs.segments import Segment
from mapreduce.resources.budget import Budget

_MOST_SEGMENTS = 16_384  # of an open split, which the driver keeps for a retry
_LIGHT_TASKS = 4  # a light job gets through this many tasks' input in the time of one
_SAVES_PER_WORKER = 8
_RANGES_PER_WORKER = 16  # enough that workers end together

More = Callable[[], list[Segment]]


def splits(
    job_input: Input, workers: Workers, is_saved: bool = False
) -> Iterator[tuple[InputSplit, More]]:
    """Yield each map task's split, and the function that gives an open one more."""
    cut = even_splits if job_input.needs.is_light else closed_splits
    # Taking input a little at a time, from here and there, is cheap only on one machine's disk.
    if workers.executor.is_local and not job_input.has_urls and not job_input.needs.is_ordered:
        cut = open_splits
    for number, plan in enumerate(job_input.plans):
        budget = workers.budget
        if is_saved and job_input.needs.one_file_a_task:  # a checkpoint keeps these only whole
            share = plan.cost // (_SAVES_PER_WORKER * budget.workers) + 1
            budget = budget._replace(task=min(share, budget.task))
        for split, more in cut(number, plan, budget):
            yield split._replace(is_ordered=job_input.needs.is_ordered), more


def closed_splits(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[InputSplit, More]]:
    """Make rounds of splits that shrink, so that tasks are few and yet workers end together."""
    return _splits(number, plan, _shrinking_costs(plan.cost, budget))


def even_splits(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[InputSplit, More]]:
    """Make few and equal splits, for a job whose input costs little beside its vocabulary."""
    rounds = plan.cost // (budget.workers * _LIGHT_TASKS * budget.task) + 1
    return _splits(number, plan, repeat(plan.cost // (rounds * budget.workers) + 1))


def open_splits(number: int, plan: Plan, budget: Budget) -> Iterator[tuple[InputSplit, More]]:
    """Make splits that grow: a few segments at a time go to whichever task asks.

    Each task writes out its whole vocabulary, and this way a worker needs only one task.
    """
    step = min(max(plan.cost // (16 * budget.workers), budget.window // 4, 1), 2 * budget.piece)
    while segments := plan.take(step):
        split = InputSplit(number, segments, is_open=True, batch_size=plan.batch_size)
        yield split, partial(_extend, split, plan, step, [16 * budget.task])


def _splits(number: int, plan: Plan, costs: Iterator[int]) -> Iterator[tuple[InputSplit, More]]:
    for cost in costs:
        if not (segments := plan.take(cost)):
            return
        yield InputSplit(number, segments, batch_size=plan.batch_size), list


def _extend(split: InputSplit, plan: Plan, step: int, room: list[int]) -> list[Segment]:
    if room[0] <= 0 or len(split.segments) >= _MOST_SEGMENTS:
        return []
    segments = plan.take(step)
    split.segments.extend(segments)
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
