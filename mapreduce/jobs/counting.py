"""What every count does after its map: add up, pick the frequent, and put in order."""

from functools import partial
from typing import NamedTuple

from mapreduce.arguments import check_choice, check_integer
from mapreduce.callbacks.aggregates import Count
from mapreduce.engine.job import InputFacts, JobOutput
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import merge_uncombined, shuffle
from mapreduce.engine.tasks.context import Spiller, TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.jobs.selection import Candidates, Selection, select_top
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.combine.counts import Frequent, Ranker, Shortlist, Unwrapped
from mapreduce.kernels.records import Stream
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run, RunWriter
lazy from mapreduce.jobs.buckets import add_up_buckets, merge_buckets

_RARE = 4  # most keys have a count up to this, and are put in order without a sort
_MANY_WORKERS = 6  # from here on, most of what map tasks would sort are the same keys
_MOST = 1 << 62


class _Ranked(NamedTuple):
    """One range's keys, divided by count. Only the common ones need a second shuffle."""

    common: list[Run]  # keyed by count
    rare: list[Output]  # for the counts 1, 2, ...


class Counting(ShuffleJob):
    """The base of the jobs that count keys. A subclass gives `count`, for the map step."""

    aggregate = Count()
    forms = ("sorted", "buckets")
    after_map = frozenset({"top", "floor", "order"})

    def __init__(self, top: int | None, min_count: int, order: str) -> None:
        check_integer("top", 0 if top is None else top, 0)
        check_integer("min_count", min_count, 0)
        check_choice("order", order, ("count", "key"))
        self.top = None if top is None else min(int(top), _MOST)
        self.floor, self.order = min(max(int(min_count) - 1, 0), _MOST), order

    def best_form(self, facts: InputFacts, budget: Budget) -> str:
        """Buckets cost a pass of their own, and spare the sort of what repeats or is dropped."""
        drops = self.top is not None or self.floor > 0
        pays = not facts.is_small and (drops or budget.workers >= _MANY_WORKERS)
        return "buckets" if pays else "sorted"

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        if self.form == "buckets":
            runs, outranked = yield from self._add_up_by_bucket(budget)
        else:
            runs, outranked = (yield from joined(Stage("map", self.map))), 0
        selections, distinct = yield from self.select(runs, budget)
        stats = {} if self.top is None else {"distinct": distinct + outranked}
        return JobOutput((yield from self.put_in_order(selections, budget)), stats)

    def select(self, runs: list[Run], budget: Budget) -> Stages[tuple[list[Selection], int]]:
        """Return the keys to list, and with a top, how many it was chosen from."""
        ranges = yield from shuffle(runs, budget, self.merge, self.group_of)
        selections = [Selection(keys, self.floor) for keys in ranges]
        if self.top is None:
            return selections, 0
        shortlist = Stage("reduce", self.shortlist, selections, is_divisible=True)
        candidates = yield from shortlist.values()
        return select_top(candidates, self.top), sum(found.distinct for found in candidates)

    def put_in_order(self, selections: list[Selection], budget: Budget) -> Stages[list[Output]]:
        if self.order == "count":
            return self._order_by_count(selections, budget)
        return Stage("reduce", self.list_by_key, selections, is_divisible=self.top is None).values()

    def _add_up_by_bucket(self, budget: Budget) -> Stages[tuple[list[Run], int]]:
        runs = yield from joined(Stage("map", self.map_to_buckets))
        ranges = yield from shuffle(runs, budget, merge_buckets, bytes)
        added = yield from Stage("combine", self.add_up, ranges, is_divisible=True).values()
        return [run for runs, _ in added for run in runs], sum(keys for _, keys in added)

    def count(self, context: TaskContext, split: InputSplit, spiller: Spiller) -> list[Run]:
        """Add the split's keys and their counts to the spiller, and return its runs."""
        raise NotImplementedError

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        return self.count(context, split, self.sorting_spiller(context))

    def sorting_spiller(self, context: TaskContext) -> Spiller:
        return context.spiller(context.budget.half_collector, partial(self.combined, context))

    def map_to_buckets(self, context: TaskContext, split: InputSplit) -> list[Run]:
        return self.count(context, split, context.bucket_spiller(context.budget.half_collector))

    def add_up(self, context: TaskContext, buckets: KeyRange) -> tuple[list[Run], int]:
        combine = partial(self.combined, context)
        return add_up_buckets(context, buckets, combine, self.floor, self.top or 0)

    def _order_by_count(self, selections: list[Selection], budget: Budget) -> Stages[list[Output]]:
        ranking = Stage("reduce", self.rank, selections, is_divisible=self.top is None)
        ranked = yield from ranking.values()
        rare = [found.rare[count] for count in reversed(range(_RARE)) for found in ranked]
        if not (common := [run for found in ranked for run in found.common]):
            return rare
        keeps = {path for output in rare for path in output.files}
        # Each record is a group of its own, so `bytes` leaves a bound as it is.
        ranges = yield from shuffle(common, budget, merge_uncombined, bytes, keeps=keeps)
        sort = Stage("sort", self.list_by_count, ranges, keeps, is_divisible=True)
        return (yield from sort.values()) + rare

    def shortlist(self, context: TaskContext, selection: Selection) -> Candidates:
        writer = RunWriter(context.new_file(), context.budget.block)
        shortlist = Shortlist(writer.sink, self.top or 1)
        distinct = self._totals(context, selection, needs_sum=True).into(shortlist)
        return Candidates(writer.finish(), shortlist.best, distinct)

    def list_by_key(self, context: TaskContext, selection: Selection) -> Output:
        return _listed(context, self._totals(context, selection, needs_sum=self.top is None))

    def rank(self, context: TaskContext, selection: Selection) -> _Ranked:
        rare = [context.output() for _ in range(_RARE)]
        common = context.spiller(context.budget.half_collector)
        ranker = Ranker([output.writer for output in rare], common.sink)
        self._totals(context, selection, needs_sum=self.top is None).into(ranker)
        return _Ranked(common.finish(), [output.finish() for output in rare])

    def list_by_count(self, context: TaskContext, keys: KeyRange) -> Output:
        return _listed(context, Unwrapped(context.read_merged(keys)))

    def _totals(self, context: TaskContext, selection: Selection, needs_sum: bool) -> Stream:
        totals = context.read_merged(selection.keys)
        if needs_sum:  # else they come from a shortlist, added up already
            totals = self.combined(context, context.report.watch_groups(totals))
            totals = context.report.watch_counts(totals)
        return Frequent(totals, selection.floor, selection.ties) if selection.floor else totals


def _listed(context: TaskContext, counts: Stream) -> Output:
    output = context.output()
    counts.into(output.writer)
    return output.finish()
