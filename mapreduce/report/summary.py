"""What the report knows of a job, worked out from its metrics."""

from collections import Counter, defaultdict
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from mapreduce.engine.job import Job
from mapreduce.engine.metrics import Entry, JobMetrics
from mapreduce.engine.tasks.sampling import LONG_KEY
from mapreduce.errors import one_line, shorten

DRIVER = "driver"  # stands for a phase while no task runs
_PARTITIONED = ("reduce", "load")
_LONGEST_LABEL = 60


class Stage(NamedTuple):
    phase: str
    began: float
    ended: float
    memory: int
    tasks: list[Entry]  # the accepted executions, in task order


class Key(NamedTuple):
    label: str
    size: int
    records: int


class JobSummary:
    """A finished job's stages, workers and keys, arranged for the page, plots and advice."""

    def __init__(
        self, job: Job, stats: dict[str, Any], metrics: JobMetrics, compression: str = ""
    ) -> None:
        self.compression = compression  # the output's, as an extension
        self.reused: Counter[str] = +metrics.reused
        self.job, self.stats, self.entries = job, stats, metrics.entries
        self.stages = [_stage(list(same)) for _, same in groupby(self.entries, attrgetter("stage"))]
        self.deaths = [entry for entry in self.entries if entry.death]
        self.workers = list(dict.fromkeys(entry.worker for entry in self.entries))
        shuffled = next((stage.tasks for stage in self.stages if stage.phase in _PARTITIONED), [])
        self.partitions = [task.size for task in shuffled if task.size]
        self.largest_groups = [
            Key(label(job.show_key(key)), size, records)
            for size, records, key in metrics.largest_groups
        ]
        self.top = [
            (label(job.show_key(key)) if len(key) < LONG_KEY else "(too long to show)", count)
            for key, count in metrics.top
        ]
        self.frequencies = metrics.frequencies

    def tasks_in(self, phase: str) -> list[Entry]:
        return [task for stage in self.stages if stage.phase == phase for task in stage.tasks]

    def seconds_by_phase(self) -> dict[str, float]:
        """Divide the job's time among its phases, in the order that they began."""
        seconds: dict[str, float] = defaultdict(float, dict.fromkeys(self.reused, 0.0))
        for stage in self.stages:
            seconds[stage.phase] += stage.ended - stage.began
        return {**seconds, DRIVER: max(self.stats["seconds"] - sum(seconds.values()), 0)}

    def longest_phase(self) -> str:
        seconds = self.seconds_by_phase()
        return max(seconds, key=seconds.__getitem__)

    def share(self, *phases: str) -> float:
        """Return the fraction of the job's time that these phases took."""
        seconds = self.seconds_by_phase()
        return sum(seconds.get(phase, 0) for phase in phases) / (sum(seconds.values()) or 1)


def _stage(entries: list[Entry]) -> Stage:
    tasks = sorted((entry for entry in entries if not entry.death), key=attrgetter("number"))
    began, memory = min(entry.began for entry in entries), max(task.memory for task in tasks)
    return Stage(entries[0].phase, began, max(entry.ended for entry in entries), memory, tasks)


def label(key: object) -> str:
    """Return a key as one short, visible line."""
    text = key if isinstance(key, str) and key.strip() else shorten(key)
    return one_line(text[:_LONGEST_LABEL]) + "…" * (len(text) > _LONGEST_LABEL)
