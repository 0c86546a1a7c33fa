"""The driver: runs a job's stages, one after another, on a set of workers."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, repeat
from types import MethodType
from typing import Any

from mapreduce.engine import sizing
from mapreduce.engine.metrics import JobMetrics
from mapreduce.engine.progress import Progress
from mapreduce.engine.scheduler import TaskAttempt, schedule
from mapreduce.engine.setup import Input, Workers
from mapreduce.engine.stage import Stage, StageResult, Stages
from mapreduce.engine.tasks.task import InputSplit, Task, TaskResult
from mapreduce.resources import machine
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.pieces import Piece, files_of
from mapreduce.storage import locked_dirs
from mapreduce.storage.scratch import Scratch

_SLOW_TO_FREE = 64 * MIB


class Driver:
    """The calling process's part of a job. It sends out tasks, and never touches their data."""

    def __init__(
        self,
        job_input: Input,
        workers: Workers,
        scratch: Scratch,
        metrics: JobMetrics,
        progress: Progress,
    ) -> None:
        self._input, self._workers, self._scratch = job_input, workers, scratch
        self._metrics, self._progress = metrics, progress
        self.rejects: list[list[Piece]] = []  # of each task that has some, in input order

    def run_all[T](self, stages: Stages[T]) -> T:
        result: Any = None
        while True:
            try:
                stage = stages.send(result)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            result = self.run(stage)

    def run[S, T](self, stage: Stage[S, T]) -> StageResult[T]:
        inputs: Iterator[tuple[Any, sizing.More]]
        if stage.inputs is None:
            size, inputs = self._input.size, sizing.splits(self._input, self._workers)
        else:
            self.keep_only({*stage.keeps}.union(*(item.files for item in stage.inputs)))
            size = sum(item.size for item in stage.inputs)
            inputs = zip(stage.inputs, repeat(list[Any]))
        self._progress.begin(stage.phase, size)
        self._metrics.begin_stage(stage.phase, self._workers.processes)
        attempts = (
            TaskAttempt(self._task(stage, number, item), self._progress, more)
            for number, (item, more) in enumerate(inputs)
        )
        result = self._gather(attempts, _readers(stage))
        self._metrics.end_stage(result.counters)
        return result

    def keep_only(self, paths: Collection[str]) -> None:
        """Free all other scratch files. Large ones take long enough to be worth every core."""
        is_slow = self._metrics.input_bytes > _SLOW_TO_FREE
        threads = min(self._workers.budget.workers, machine.cpus()) if is_slow else 1
        rejects = files_of(chain.from_iterable(self.rejects))
        self._scratch.keep_only({*paths, *rejects, *self._workers.files}, threads)

    def _gather(self, attempts: Iterator[TaskAttempt], readers: Counter[str]) -> StageResult[Any]:
        gathered = StageResult[Any]([], Counter(), set())
        early: dict[int, TaskResult] = {}  # of tasks that ended before an earlier one
        for task, result in schedule(
            attempts, self._workers.executor, self._metrics, self._progress
        ):
            early[task.number] = result
            self._workers.tokens.used |= result.tokens
            self._free_spools(task.input)
            for path in task.input.files if readers else ():
                readers[path] -= 1
                if not readers[path]:
                    locked_dirs.discard(path)
            # Adding floats in task order gives the same sums however the tasks raced.
            while due := early.pop(len(gathered.values), None):
                gathered.values.append(due.value)
                gathered.counters.update(due.counters)
                gathered.files.update(due.files)
                if due.rejects:
                    self.rejects.append(due.rejects)
        return gathered

    def _task(self, stage: Stage[Any, Any], number: int, item: Any) -> Task:
        # A bound method would take the whole job along with each task.
        step = stage.step.__name__ if isinstance(stage.step, MethodType) else stage.step
        is_split = isinstance(item, InputSplit)
        shares_memory = is_split and self._input.plans[item.source].has_large_windows
        return Task(step, number, item, self._is_large(), shares_memory)

    def _is_large(self) -> bool:
        """Say whether scratch is likely to reach a disk or a network, where LZ4 pays."""
        size = max(self._input.cost, self._metrics.input_bytes)
        return size > self._workers.budget.uncompressed or not self._workers.executor.is_local

    def _free_spools(self, item: object) -> None:
        if isinstance(item, InputSplit):
            plan = self._input.plans[item.source]
            for path in filter(None, map(plan.spool_file, item.segments)):
                locked_dirs.discard(path)


def _readers(stage: Stage[Any, Any]) -> Counter[str]:
    """Count the tasks that read each file which the stage consumes."""
    inputs = stage.inputs if stage.consumes and stage.inputs else ()
    return Counter(path for item in inputs for path in item.files if path not in stage.keeps)
