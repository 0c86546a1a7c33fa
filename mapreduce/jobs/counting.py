"""What every count does after its map: add up, pick the frequent, and put in order."""

from collections import Counter
from typing import NamedTuple

from mapreduce.arguments import check_choice, check_integer
from mapreduce.callbacks.aggregates import Count
from mapreduce.engine.job import JobOutput
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import merge_uncombined, shuffle
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import Output
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.combine.counts import Frequent, Ranker, Shortlist, Unwrapped
from mapreduce.kernels.records import Stream
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange, all_keys
from mapreduce.shuffle.runs import Run, RunWriter

_RARE = 4  # most keys have a count up to this, and are put in order without a sort
_MOST = 1 << 62


class Selection(NamedTuple):
    """The keys of a range with counts above `floor`, and the first `ties` of those at it."""

    keys: KeyRange
    floor: int
    ties: int = 0

    def __str__(self) -> str:
        return str(self.keys)

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def files(self) -> set[str]:
        return self.keys.files

    @property
    def low(self) -> bytes:
        return self.keys.low

    @property
    def high(self) -> bytes | None:
        return self.keys.high

    @property
    def whole(self) -> object:
        return self.keys.whole, self.floor

    def between(self, low: bytes, high: bytes | None) -> Selection:
        return self._replace(keys=self.keys.between(low, high))


class _Candidates(NamedTuple):
    """The keys of one range that may be in the job's top."""

    runs: list[Run]
    best: dict[int, int]  # how many keys of a range's top have each count
    distinct: int


class _Ranked(NamedTuple):
    """One range's keys, divided by count. Only the common ones need a second shuffle."""

    common: list[Run]  # keyed by count
    rare: list[Output]  # for the counts 1, 2, ...


class Counting(ShuffleJob):
    """The base of the jobs that count keys. A subclass gives the `map` step."""

    aggregate = Count()
    after_map = frozenset({"top", "floor", "order"})

    def __init__(self, top: int | None, min_count: int, order: str) -> None:
        check_integer("top", 0 if top is None else top, 0)
        check_integer("min_count", min_count, 0)
        check_choice("order", order, ("count", "key"))
        self.top = None if top is None else min(int(top), _MOST)
        self.floor, self.order = min(max(int(min_count) - 1, 0), _MOST), order

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        runs = yield from joined(Stage("map", self.map))
        ranges = yield from shuffle(runs, budget, self.merge, self.group_of)
        selections, stats = [Selection(keys, self.floor) for keys in ranges], {}
        if self.top is not None:
            candidates = yield from Stage(
                "reduce", self.shortlist, selections, is_divisible=True
            ).values()
            stats["distinct"] = sum(found.distinct for found in candidates)
            selections = _select_top(candidates, self.top)
        if self.order == "key":
            listing = Stage("reduce", self.list_by_key, selections, is_divisible=self.top is None)
            outputs = yield from listing.values()
        else:
            outputs = yield from self._order_by_count(selections, budget)
        return JobOutput(outputs, stats)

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

    def shortlist(self, context: TaskContext, selection: Selection) -> _Candidates:
        writer = RunWriter(context.new_file(), context.budget.block)
        shortlist = Shortlist(writer.sink, self.top or 1)
        distinct = self._totals(context, selection, needs_sum=True).into(shortlist)
        return _Candidates(writer.finish(), shortlist.best, distinct)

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


def _select_top(candidates: list[_Candidates], top: int) -> list[Selection]:
    """Find the count at which the top ends. Earlier ranges win the ties, as earlier keys do."""
    best: Counter[int] = Counter()
    for found in candidates:
        best.update(found.best)
    floor, ties = 0, top
    for count in sorted(best, reverse=True):
        if best[count] >= ties:
            floor = count
            break
        ties -= best[count]
    selections = []
    for found in candidates:
        selections.append(
            Selection(all_keys(found.runs), floor, min(found.best.get(floor, 0), ties))
        )
        ties -= selections[-1].ties
    return selections
