"""The stages between writing sorted runs and reading them as key ranges."""

from collections.abc import Callable, Collection

from mapreduce.engine import sizing
from mapreduce.engine.stage import Stage, Stages, Step, joined
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange, all_keys, choose_ranges, merge_groups
from mapreduce.shuffle.runs import Run, write_run


def merge_uncombined(context: TaskContext, keys: KeyRange) -> list[Run]:
    """Make one run of several, with all their records."""
    return write_run(context.read_merged(keys), context.new_file(), context.budget.block)


def shuffle(
    runs: list[Run],
    budget: Budget,
    merge: Step[KeyRange, list[Run]],
    group_of: Callable[[bytes], bytes],
    count: int | None = None,
    keeps: Collection[str] = (),
) -> Stages[list[KeyRange]]:
    """Cut the runs' keys into ranges for the reducers, `count` of them at most."""
    runs = yield from consolidate(runs, budget, merge, keeps)
    return choose_ranges(runs, count or sizing.range_count(all_keys(runs).size, budget), group_of)


def consolidate(
    runs: list[Run], budget: Budget, merge: Step[KeyRange, list[Run]], keeps: Collection[str] = ()
) -> Stages[list[Run]]:
    """Merge neighbouring runs until one task can merge them all."""
    while len(merge_groups(runs, budget)) > 1:
        # A group for each of many workers would leave too many runs, and need another pass.
        groups = merge_groups(runs, budget, least=min(budget.workers, budget.fan_in))
        runs = yield from joined(Stage("merge", merge, groups, keeps))
    return runs
