"""Keeps every worker busy with a stage's tasks, and retries the task of one that dies."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from mapreduce.engine.metrics import JobMetrics
from mapreduce.engine.progress import Progress
from mapreduce.engine.tasks.task import Task, TaskResult
from mapreduce.errors import Error
from mapreduce.workers.executor import Death, Executor

_MOST_DEATHS = 3
_TICK_SECONDS = 0.25


class TaskAttempt:
    """A task as the driver tracks it, through any retries. `more` extends an open split."""

    def __init__(
        self, task: Task, progress: Progress, more: Callable[[], list[Any]] = list
    ) -> None:
        self.task, self.more = task, more
        self.deaths = 0
        self.began = 0.0
        self._progress = progress
        self._done = self._shown = 0

    def begin(self) -> None:
        self.began, self._done = time.perf_counter(), 0

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress.is_on:
            shown = max(min(self._done, self.task.input.size), self._shown)
            self._progress.advance(shown - self._shown)
            self._shown = shown


def schedule(
    attempts: Iterator[TaskAttempt], executor: Executor, metrics: JobMetrics, progress: Progress
) -> Iterator[tuple[Task, list[TaskResult]]]:
    """Run the tasks, and yield each with the results of its one accepted attempt, as they end."""
    waiting: list[TaskAttempt] = []
    running = 0
    while True:
        while running < executor.slots and (attempt := _next(waiting, attempts)):
            attempt.begin()
            executor.submit(attempt)
            running += 1
            # Spool the next task's input while the workers are busy.
            if not getattr(attempt.task.input, "is_open", False) and not waiting:
                waiting.extend(filter(None, [next(attempts, None)]))
        if not running:
            return
        progress.advance(0)
        for ended, outcome in executor.wait(_TICK_SECONDS):
            assert isinstance(ended, TaskAttempt)
            running -= 1
            if isinstance(outcome, Death):
                metrics.note_death(ended.task, ended.began, outcome)
                waiting.insert(0, _retry(ended, outcome))
            else:
                assert isinstance(outcome, list)
                ended.advance(1 << 62)
                metrics.note_results(ended.task, ended.began, outcome)
                yield ended.task, outcome


def _next(waiting: list[TaskAttempt], attempts: Iterator[TaskAttempt]) -> TaskAttempt | None:
    return waiting.pop(0) if waiting else next(attempts, None)


def _retry(attempt: TaskAttempt, death: Death) -> TaskAttempt:
    attempt.deaths += 1
    if attempt.deaths < _MOST_DEATHS:
        return attempt
    message = (
        f"{_MOST_DEATHS} workers died in the {attempt.task.name} of {attempt.task.input}; "
        f"the last ended with {death.cause}"
    )
    if death.may_be_memory:
        message += "\nthe system probably ran out of memory: lower --memory or --workers"
    raise Error(message)
