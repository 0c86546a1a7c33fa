"""Runs tasks in a worker."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from mapreduce.callbacks import task_state
from mapreduce.callbacks.user_errors import raise_at
from mapreduce.engine.tasks.context import TaskContext, TaskSettings
from mapreduce.engine.tasks.task import Task, TaskResult
from mapreduce.errors import RecordError
from mapreduce.resources import machine
from mapreduce.workers.executor import DriverLink, worker_name
from mapreduce.workers.shipping.codec import codec_for, dumps_for
from mapreduce.workers.shipping.tokens import TokenTable


class TaskRunner:
    """All that a worker needs to run any task of a job. It is sent to each worker once."""

    def __init__(
        self,
        job: object,
        settings: TaskSettings,
        setup: Callable[[], object] | None,
        prelude: object = None,
    ) -> None:
        self._prelude = prelude  # a worker unpickles it first, before the job's imports
        self._job, self._settings, self._setup = job, settings, setup

    def __call__(self, task: Task, link: DriverLink, tokens: TokenTable) -> list[TaskResult]:
        self._set_up()
        context = TaskContext(self._settings, task, link, codec_for(tokens))
        run = partial(self._run, context, tokens)
        return list(task.saving.run_in_parts(context, run)) if task.saving else [run(task.input)]

    def _run(self, context: TaskContext, tokens: TokenTable, item: object) -> TaskResult:
        task = context.task
        step = getattr(self._job, task.step) if isinstance(task.step, str) else task.step
        with ExitStack() as closing:
            context.begin(closing)
            try:
                with task_state.entered(context.state):
                    value = step(context, item)
            except RecordError as error:
                raise_at(error, str(task.input))
            rejects = context.reading.rejects.finish() if context.reading.rejects else []
        context.reading.skips.pickle_failure(dumps_for(tokens))
        return TaskResult(
            value,
            dict(context.state.counters),
            tokens.used,
            context.reading.skips,
            worker_name(os.getpid()),
            max(context.heartbeat.peak_memory, machine.resident_memory()),
            len(context.spills),
            sum(run.end - run.start for run in context.spills),
            [group for watched in context.report.largest_groups for group in watched.groups],
            [histogram.result() for histogram in context.report.histograms],
            rejects,
            source=getattr(item, "source", 0),
        )

    def _set_up(self) -> None:
        if self._setup is not None:
            try:
                with task_state.aside():
                    self._setup()
            except BaseException as error:
                raise_at(error, "setup")
            self._setup = None
