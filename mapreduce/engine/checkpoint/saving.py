"""A worker's side of a checkpoint: it runs a task in parts, and saves each as it ends."""

import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mapreduce.engine import environment
from mapreduce.engine.checkpoint.entries import new_entry
from mapreduce.engine.checkpoint.folder import JobFolder
from mapreduce.engine.checkpoint.versions import imported_files
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, TaskResult
from mapreduce.inputs.spans import END, START, Point, Span
from mapreduce.kernels.calls.deadline import Deadline
from mapreduce.resources.budget import Budget

_WORK_PER_SAVE = 24  # times as long as saving takes, at least


def interval(elapsed: float, budget: Budget, cost: float = 0) -> float:
    """Return how long to work before saving, so that a kill costs at most a quarter of a job."""
    least, most = budget.saving
    return min(max(elapsed / 3, least, _WORK_PER_SAVE * cost), most)


def span_of(keys: Any) -> Span:
    """Return the span of a range of keys."""
    return Span("", 0, (0, keys.low), END if keys.high is None else (0, keys.high))


def between(keys: Any, start: Point, end: Point) -> Any:
    return keys.between(start[1], None if end == END else end[1])


class Saving(NamedTuple):
    """Where, and under which key, one task saves its work."""

    folder: JobFolder
    key: str
    is_divisible: bool  # it may stop before the end of its input, and go on from there
    elapsed: float  # seconds of the job, when the task was made
    began: int  # the job's start, as a file's time
    copied: frozenset[str]  # the modules that the key covers
    variables: dict[str, str]  # the driver's, stamped; none if the job has no code of the user's

    def run_in_parts(
        self, context: TaskContext, run: Callable[[Any], TaskResult]
    ) -> Iterator[TaskResult]:
        item, origin = context.task.input, time.monotonic() - self.elapsed
        cost = 0.0  # of ending the last part, when all its keys were written out
        while item is not None:
            now = time.monotonic()
            seconds = interval(now - origin, context.budget, cost)
            context.reading.bounds.deadline = Deadline(
                now + seconds if self.is_divisible else math.inf
            )
            done = context.heartbeat.total
            result = run(item)
            spans, item = self._progress(context, item)
            yield self._saved(result._replace(spans=spans), context, context.heartbeat.total - done)
            if isinstance(item, InputSplit):
                cost = time.monotonic() - context.split.stopped

    def _progress(self, context: TaskContext, item: Any) -> tuple[list[Span], Any]:
        """Return what a part has covered of its input, and the input of the next."""
        if isinstance(item, InputSplit):
            return context.split.spans, item if context.split.unread else None
        if not self.is_divisible:
            return [Span("", context.task.number, START, END)], None
        span = span_of(item)
        if context.next_key is None:
            return [span], None
        stop = 0, context.next_key
        return [span._replace(end=stop)], between(item, stop, span.end)

    def _saved(self, result: TaskResult, context: TaskContext, size: int) -> TaskResult:
        imports = imported_files(self.copied, self.began)
        if imports is not None and self.variables:
            imports |= {name: self.variables.get(name) for name in environment.read_so_far()}
        if imports is None or any(span.unit is None for span in result.spans):
            return result._replace(imports=imports)
        entry = new_entry(self.key, result._replace(spans=()), context.scratch, result.tokens)
        entry = entry._replace(
            imports=imports, spans=result.spans, size=size, has_drawn=context.draws.has_drawn
        )
        inputs = map(os.path.basename, getattr(context.task.input, "files", ()))
        self.folder.save(entry, context.scratch, present=set(inputs))
        self.folder.start_sync(entry.names, (time.time_ns() - self.began) / 1e9)
        return result._replace(saved=entry.names, imports=imports)
