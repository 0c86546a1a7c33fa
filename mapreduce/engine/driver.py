"""The driver: the pipeline's stages, for a job to put in order.

inputs -> map -> runs -> shuffle -> key ranges -> run (reduce) -> pieces -> write -> commit
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from mapreduce.engine import dealing
from mapreduce.engine.job import Packing
from mapreduce.engine.scheduler import Ticket, schedule
from mapreduce.engine.session import Session
from mapreduce.engine.task import Bench, Output, Receipt, Stretch, Task
from mapreduce.outputs.targets import Target
from mapreduce.shuffle.pieces import Piece, batched, size_of
from mapreduce.shuffle.ranges import KeyRange, choose_ranges, merge_groups, whole
from mapreduce.shuffle.runs import Run
from mapreduce.storage import claims
from mapreduce.storage.compression import compression_of

type Step[S, T] = Callable[[Bench, S], T]


class Driver:
    def __init__(self, session: Session) -> None:
        self._session, self._job = session, session.job
        self.budget, self.ledger = session.budget, session.ledger
        self.counters: Counter[str] = Counter()  # of the last stage
        self.censuses: list[Any] = []
        self.held: set[str] = set()  # scratch files that must outlive the next stage

    def map[T](self, step: Step[Stretch, list[T]]) -> list[T]:
        """Run `step` over all input, and return what the tasks give, joined in input order."""
        plans, session = self._session.plans, self._session
        deal = dealing.even_stretches if self._job.is_light else dealing.closed_stretches
        if session.reads_nearby and not self._job.needs_order:
            deal = dealing.open_stretches
        stretches = (
            pair for number, plan in enumerate(plans) for pair in deal(number, plan, self.budget)
        )
        sizes = [plan.size for plan in plans]
        size = None if None in sizes else sum(filter(None, sizes))
        return list(chain.from_iterable(self._stage(step, stretches, "map", size)))

    def shuffle(
        self,
        runs: list[Run],
        count: int | None = None,
        group_of: Callable[[bytes], bytes] | None = None,
    ) -> list[KeyRange]:
        """Cut the runs' keys into ranges, `count` of them at most."""
        runs = self.consolidate(runs)
        count = count or dealing.range_count(whole(runs).size, self.budget)
        return choose_ranges(runs, count, group_of or self._job.group_of)

    def consolidate(
        self, runs: list[Run], merge: Step[KeyRange, list[Run]] | None = None
    ) -> list[Run]:
        """Merge neighbouring runs until one task can merge them all."""
        while len(merge_groups(runs, self.budget)) > 1:
            # A group for each of many workers would leave too many runs, and need another pass.
            least = min(self.budget.workers, self.budget.fan_in)
            groups = merge_groups(runs, self.budget, least)
            runs = list(chain.from_iterable(self.run(merge or self._job.merge, groups, "merge")))
            self.keep_only(runs)
        return runs

    def run[S, T](
        self, step: Step[S, T], sources: Sequence[S], phase: str | None = None
    ) -> list[T]:
        """Run `step` on each source, and return what the tasks give, in order."""
        size = sum(source.size for source in sources)  # type: ignore[attr-defined]
        pairs = ((source, list) for source in sources)
        return self._stage(step, pairs, phase or step.__name__, size)

    def write(self, outputs: list[Output], target: Target) -> int:
        """Write the draft of the output, and return its size."""
        parts = [output[-1] for output in outputs]
        if not self._job.one_part_a_task:
            pieces = list(chain.from_iterable(parts))
            size = size_of(pieces) // (4 * self.budget.workers)
            parts = batched(pieces, min(max(size, self.budget.piece), self.budget.task)) or [[]]
        if compression_of(name := target.name.rstrip("/")):
            parts = self.run(self._job.pack, [Packing(part, name) for part in parts])
        by_workers = len(parts) > 1 and (self._session.executor.is_local or target.has_parts)
        target.write(
            parts, (lambda copies: self.run(self._job.write, copies)) if by_workers else None
        )
        return sum(map(size_of, parts))

    def keep_only(self, live: Iterable[Run | Piece]) -> None:
        """Free the scratch files that nothing in `live`, and nothing held, lies in."""
        self._session.keep_only(self.held | {item.path for item in live})

    def _stage[S, T](
        self, step: Step[S, T], sources: Iterator[tuple[S, Any]], phase: str, size: int | None
    ) -> list[T]:
        session = self._session
        session.progress.begin(phase, size)
        self.ledger.begin_stage(phase, session.worker_count)
        tickets = (
            Ticket(self._task(step, number, source), session.progress, more)
            for number, (source, more) in enumerate(sources)
        )
        values: list[T] = []
        early: dict[int, Receipt] = {}  # of tasks that ended before an earlier one
        self.counters = Counter()
        for ticket, receipt in schedule(tickets, session.executor, self.ledger, session.progress):
            early[ticket.task.number] = receipt
            self.censuses += receipt.censuses
            session.tokens.used |= receipt.tokens
            self._free_spools(ticket.task.source)
            # Adding floats in task order gives the same sums however the tasks raced.
            while due := early.pop(len(values), None):
                values.append(due.value)
                self.counters.update(due.counters)
        self.ledger.counters.update(self.counters)
        return values

    def _task[S, T](self, step: Step[S, T], number: int, source: S) -> Task:
        session = self._session
        shares_memory = (
            isinstance(source, Stretch) and session.plans[source.input].has_large_windows
        )
        return Task(step.__name__, number, source, session.is_large(), shares_memory)

    def _free_spools(self, source: object) -> None:
        if isinstance(source, Stretch):
            plan = self._session.plans[source.input]
            for path in filter(None, map(plan.spool_file, source.segments)):
                claims.discard(path)
