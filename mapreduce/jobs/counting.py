"""What every count does after its map: add up, pick the frequent, and put in order."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

from mapreduce.engine.driver import Driver
from mapreduce.engine.job import Job
from mapreduce.engine.task import Bench, Output
from mapreduce.errors import check_choice, check_whole
from mapreduce.kernels.counts import Frequent, Ranker, Shortlist, Unwrapped
from mapreduce.kernels.records import Stream
from mapreduce.shuffle.ranges import KeyRange, whole
from mapreduce.shuffle.runs import Run, RunWriter

_RARE = 4  # most keys have a count up to this, and are put in order without a sort
_REPORTED = 20
_LONG_KEY = 4096  # twenty of the largest would not fit the budget, so from here on they go unnamed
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


class _Candidates(NamedTuple):
    runs: list[Run]
    best: dict[int, int]  # how many keys of a range's top have each count
    distinct: int


class _Ranked(NamedTuple):
    common: list[Run]  # keyed by count
    rare: list[Output]  # for the counts 1, 2, ...


class Counting(Job):
    combiner = sum

    def __init__(self, top: int | None, min_count: int, order: str) -> None:
        check_whole("top", 0 if top is None else top, 0)
        check_whole("min_count", min_count, 0)
        check_choice("order", order, ("count", "key"))
        self.top = None if top is None else min(int(top), _MOST)
        self.floor, self.order = min(max(int(min_count) - 1, 0), _MOST), order

    def drive(self, driver: Driver) -> list[Output]:
        ranges = driver.shuffle(driver.map(self.map))
        selections = [Selection(keys, self.floor) for keys in ranges]
        if self.top is not None:
            candidates = driver.run(self.shortlist, selections, "reduce")
            driver.ledger.notes["distinct"] = sum(found.distinct for found in candidates)
            driver.keep_only(run for found in candidates for run in found.runs)
            selections = _select_top(candidates, self.top)
        if self.order == "key":
            outputs = driver.run(self.list_by_key, selections, "reduce")
        else:
            outputs = self._order_by_count(driver, selections)
        self._note_counts(driver)
        return outputs

    def _order_by_count(self, driver: Driver, selections: list[Selection]) -> list[Output]:
        ranked = driver.run(self.rank, selections, "reduce")
        rare = [part.rare[count] for count in reversed(range(_RARE)) for part in ranked]
        common = [run for part in ranked for run in part.common]
        driver.held |= {piece.path for output in rare for piece in chain(*output)}
        driver.keep_only(common)
        common = driver.consolidate(common, self.merge_as_is)
        ranges = driver.shuffle(common, group_of=bytes) if common else []
        return driver.run(self.list_by_count, ranges, "sort") + rare

    def _note_counts(self, driver: Driver) -> None:
        if driver.censuses:
            tops, histograms = zip(*driver.censuses, strict=True)
            top = sorted(chain(*tops), key=lambda pair: (-pair[1], pair[0]))[:_REPORTED]
            shown = [
                (self.show_key(key) if len(key) < _LONG_KEY else "(too long to show)", count)
                for key, count in top
            ]
            driver.ledger.note_counts(shown, sum(histograms, Counter()))

    def shortlist(self, bench: Bench, selection: Selection) -> _Candidates:
        writer = RunWriter(bench.new_file(), bench.budget.block)
        shortlist = Shortlist(writer.sink, self.top or 1)
        distinct = self._totals(bench, selection, is_first=True).into(shortlist)
        return _Candidates(writer.finish(), shortlist.best, distinct)

    def list_by_key(self, bench: Bench, selection: Selection) -> Output:
        return _listed(bench, self._totals(bench, selection, is_first=self.top is None))

    def rank(self, bench: Bench, selection: Selection) -> _Ranked:
        rare = [bench.output() for _ in range(_RARE)]
        common = bench.spiller(bench.budget.half_collector)
        ranker = Ranker([output.part for output in rare], common.sink)
        self._totals(bench, selection, is_first=self.top is None).into(ranker)
        return _Ranked(common.finish(), [output.finish() for output in rare])

    def list_by_count(self, bench: Bench, keys: KeyRange) -> Output:
        return _listed(bench, Unwrapped(bench.merge(keys)))

    def _totals(self, bench: Bench, selection: Selection, is_first: bool) -> Stream:
        totals = bench.merge(selection.keys)
        if is_first:  # else they come from a shortlist, added up already
            totals = self.combined(bench, bench.weighed(totals, False))
            totals = bench.polled(totals, _REPORTED, _LONG_KEY)
        return Frequent(totals, selection.floor, selection.ties) if selection.floor else totals


def _listed(bench: Bench, counts: Stream) -> Output:
    output = bench.output()
    counts.into(output.part)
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
        selections.append(Selection(whole(found.runs), floor, min(found.best.get(floor, 0), ties)))
        ties -= selections[-1].ties
    return selections
