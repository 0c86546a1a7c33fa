"""What a job did: its stats, and for a report, every task."""

import time
from collections import Counter
from heapq import nlargest
from typing import Any, NamedTuple

from mapreduce.engine.tasks.sampling import TOP_KEYS
from mapreduce.engine.tasks.task import InputSplit, Task, TaskResult
from mapreduce.inputs.skips import PASSED_OVER, Skips
from mapreduce.resources import machine
from mapreduce.resources.budget import INTERPRETER, Budget
from mapreduce.workers.executor import Death

EARLIER = "earlier"  # stands for a phase: all those before a checkpoint's snapshot
_LARGEST_GROUPS = 10
_MOST_ENTRIES = 2048  # past these, supersteps share entries, since they may go on without end
_TOTALLED = ("input_bytes", "map_tasks", "reduce_tasks", "spills", "shuffle_bytes", "retries")
_NOT_REDUCING = ("merge", "pack", "write", "restore", "encode")
_FINDINGS = ("input_bytes", "counters", "skips", "top", "frequencies", "largest_groups")


class Entry(NamedTuple):
    """One task attempt in the report's timeline. Times are seconds since the job began."""

    stage: int
    phase: str
    number: int
    worker: str
    began: float
    ended: float
    size: int  # of its source
    memory: int = 0  # the whole job's peak in this stage, so far
    spills: int = 0
    death: str | None = None
    tasks: int = 1  # more if it stands for a worker's many supersteps


class JobMetrics:
    """Adds up task results in the driver. It keeps an entry for each only for a report."""

    def __init__(self, keeps_entries: bool) -> None:
        self.keeps_entries = keeps_entries
        self.entries: list[Entry] = []
        self.top: list[tuple[bytes, int]] = []  # the most frequent keys of a count
        self.frequencies: Counter[int] = Counter()  # how many keys have each count
        self.largest_groups: list[tuple[int, int, bytes]] = []
        self.counters: Counter[str] = Counter()
        self.skips: dict[int, Skips] = {}  # by input
        self.skip_bad: list[int] = []  # the limit of each input
        self.skip_errors = 0  # the limit of the job
        self.reused: Counter[str] = Counter()  # tasks taken from a checkpoint, by phase
        self.budget: Budget | None = None  # until the job has one
        self._stage_counters: Counter[str] = Counter()  # of a stage that has not ended
        self._stage, self._phase = 0, ""
        self._latest: dict[str, int] = {}  # the place of each worker's last entry in this stage
        self._began = time.perf_counter()
        self._totals: Counter[str] = Counter()
        # What the calling program held before the job is not the job's.
        self._callers_memory = max(machine.resident_memory() - INTERPRETER, 0)
        self._memories: list[int] = []  # the largest among this stage's tasks
        self._peak_memory = 0
        self._workers = 0

    def begin_stage(self, phase: str, workers: int) -> None:
        """`workers` is how many other processes run its tasks."""
        phase = phase.split()[0]  # without a superstep's number
        if phase != self._phase or not self._shares_entries:
            self._stage, self._phase, self._latest = self._stage + 1, phase, {}
        self._workers, self._memories = workers, []

    def forget_input(self) -> None:
        """Only a job's last pass over its input counts."""
        self.input_bytes, self.skips = 0, {}

    def end_stage(self, counters: Counter[str]) -> None:
        """`counters` are the stage's totals, added up in task order."""
        self.counters.update(counters)
        self._stage_counters.clear()

    def note_results(self, task: Task, began: float, results: list[TaskResult]) -> None:
        size, is_map = task.input.size, isinstance(task.input, InputSplit)
        if is_map:
            self._totals.update(map_tasks=1, input_bytes=size)
        elif self._phase not in _NOT_REDUCING:
            self._totals.update(reduce_tasks=1)
        for result in results:
            self._totals.update(spills=result.spills, shuffle_bytes=result.spilled)
            self._note_findings(result)
        memory = self._note_memory(max(result.memory for result in results))
        spills = sum(result.spills for result in results)
        self._add_entry(task, results[0].worker, began, size, memory, spills)

    def note_reused(self, phase: str, result: TaskResult, size: int) -> None:
        self.reused[phase.split()[0]] += 1
        self._totals.update(input_bytes=size if phase == "map" else 0)
        self._note_findings(result)

    def _note_findings(self, result: TaskResult) -> None:
        self._note_skips(result.source, result.skips)
        self._stage_counters.update(result.counters)
        self.largest_groups = nlargest(_LARGEST_GROUPS, self.largest_groups + result.largest_groups)
        for top, frequencies in result.histograms:
            self.top = sorted(self.top + top, key=lambda pair: (-pair[1], pair[0]))[:TOP_KEYS]
            self.frequencies += frequencies

    def outcome(self) -> dict[str, Any]:
        """Return what the tasks so far have found, for a checkpoint's snapshot."""
        return {name: getattr(self, name) for name in _FINDINGS}

    def carry_over(self, outcome: dict[str, Any], tasks: int) -> None:
        for name, value in outcome.items():
            setattr(self, name, value)
        self.reused[EARLIER] = tasks

    def accepts(self, outcome: dict[str, Any]) -> bool:
        """Say whether today's limits allow what an earlier run skipped."""
        skipped = outcome["skips"]
        errors = sum(skips.errors for skips in skipped.values())
        is_few = all(skips.count <= self.skip_bad[source] for source, skips in skipped.items())
        return is_few and errors <= self.skip_errors

    def _note_skips(self, source: int, skips: Skips) -> None:
        self.skips.setdefault(source, Skips()).merge(skips, self.skip_bad[source])
        skips.check_errors(self._skipped_errors(), self.skip_errors)

    def _skipped_errors(self) -> int:
        return sum(skips.errors for skips in self.skips.values())

    def note_death(self, task: Task, began: float, death: Death) -> None:
        self._totals.update(retries=1)
        self._add_entry(task, death.worker, began, task.input.size, 0, 0, death.cause)

    def announce_skips(self, of_listings: list[Skips]) -> None:
        """Say what was left out of each input, by its tasks and by the listing of its files."""
        for number, listed in enumerate(of_listings):
            self.skips.setdefault(number, Skips()).merge(listed)
            self.skips[number].announce()

    def _note_memory(self, memory: int) -> int:
        """Return the job's memory, supposing that the stage's largest tasks peaked at once."""
        self._memories = nlargest(self._workers, [*self._memories, memory])
        driver = machine.resident_memory() if self._workers else memory
        total = self._own(driver) + sum(self._memories)
        self._peak_memory = max(self._peak_memory, total)
        return total

    def _own(self, memory: int) -> int:
        """Return the job's share of the driver's memory. The caller may have freed some since."""
        return max(memory - self._callers_memory, min(memory, INTERPRETER))

    def _add_entry(self, task: Task, worker: str, began: float, *details: Any) -> None:
        if not self.keeps_entries:
            return
        times = began - self._began, time.perf_counter() - self._began
        entry = Entry(self._stage, self._phase, task.number, worker, *times, *details)
        if self._shares_entries and worker in self._latest and not entry.death:
            last = self.entries[self._latest[worker]]
            self.entries[self._latest[worker]] = last._replace(
                ended=entry.ended, memory=max(last.memory, entry.memory), tasks=last.tasks + 1
            )
        else:
            self._latest[worker] = len(self.entries)
            self.entries.append(entry)

    @property
    def _shares_entries(self) -> bool:
        return self._phase == "superstep" and len(self.entries) >= _MOST_ENTRIES

    @property
    def input_bytes(self) -> int:
        return self._totals["input_bytes"]

    @input_bytes.setter
    def input_bytes(self, size: int) -> None:
        self._totals["input_bytes"] = size

    def stats_so_far(self) -> dict[str, Any]:
        """Return the stats of a job that has failed: those of the tasks that ended."""
        self.end_stage(self._stage_counters)
        return self.stats(output_records=0, output_bytes=0)

    def stats(self, output_records: int, output_bytes: int) -> dict[str, Any]:
        return {
            **{name: self._totals[name] for name in _TOTALLED},
            "reused_tasks": self.reused.total(),
            "output_records": output_records,
            "output_bytes": output_bytes,
            "skipped_records": sum(skips.count for skips in self.skips.values()),
            "skipped_errors": self._skipped_errors(),
            **{name: sum(s.passed_over[name] for s in self.skips.values()) for name in PASSED_OVER},
            "workers": self.budget.workers if self.budget else 0,
            "memory": self.budget.total if self.budget else 0,
            "peak_memory": self._peak_memory or self._own(machine.resident_memory()),
            "seconds": round(time.perf_counter() - self._began, 4),
            "counters": dict(sorted(self.counters.items())),
        }
