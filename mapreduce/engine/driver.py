"""The driver: runs a job's stages, one after another, on a set of workers."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, starmap
from types import MethodType
from typing import Any, NamedTuple

from mapreduce.engine import sizing
from mapreduce.engine.job import Job, JobOutput
from mapreduce.engine.metrics import JobMetrics
from mapreduce.engine.progress import Progress
from mapreduce.engine.scheduler import TaskAttempt, schedule
from mapreduce.engine.settings import Options
from mapreduce.engine.setup import Input, Workers
from mapreduce.engine.stage import Stage, StageResult, Stages
from mapreduce.engine.tasks.task import InputSplit, Task, TaskResult
from mapreduce.resources import machine
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.pieces import Piece, files_of
from mapreduce.storage import locked_dirs
from mapreduce.storage.scratch import Scratch

_SLOW_TO_FREE = 64 * MIB


class Work(NamedTuple):
    """The tasks of a stage that are to run: the number, input, `more` and `Saving` of each."""

    tasks: Iterable[tuple[int, Any, sizing.More, Any]]
    size: int | None

    @staticmethod
    def of(tasks: list[tuple[int, Any, Any]]) -> Work:
        closed = [(number, item, list[Any], saving) for number, item, saving in tasks]
        return Work(closed, sum(item.size for _, item, _ in tasks))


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

    def run_job(self, job: Job, options: Options) -> JobOutput:
        budget = self._workers.budget
        job.form = job.best_form(self._input.facts(budget), budget)
        return self.run_all(job.stages(budget))

    def finish(self) -> None:
        """Called once the job has succeeded."""

    def run_all[T](self, stages: Stages[T]) -> T:
        result: Any = None
        while True:
            try:
                stage = stages.send(result)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            result = self.run(stage)

    def run[S, T](self, stage: Stage[S, T]) -> StageResult[T]:
        self._free_before(stage)
        if stage.inputs is None:
            self._metrics.forget_input()
            for plan in self._input.plans:
                plan.rewind()
            splits = enumerate(sizing.splits(self._input, self._workers))
            work = Work(((n, split, more, None) for n, (split, more) in splits), self._input.size)
        else:
            work = Work.of([(number, item, None) for number, item in enumerate(stage.inputs)])
        return self._gather(self._run_tasks(stage, work))

    def keep_only(self, paths: Collection[str]) -> None:
        """Free all other scratch files. Large ones take long enough to be worth every core."""
        is_slow = self._metrics.input_bytes > _SLOW_TO_FREE
        threads = min(self._workers.budget.workers, machine.cpus()) if is_slow else 1
        rejects = files_of(chain.from_iterable(self.rejects))
        self._scratch.keep_only({*paths, *rejects, *self._workers.files}, threads)

    def _free_before(self, stage: Stage[Any, Any]) -> None:
        if stage.inputs is not None:
            self.keep_only({*stage.keeps}.union(*(item.files for item in stage.inputs)))

    def _run_tasks(self, stage: Stage[Any, Any], work: Work) -> Iterator[TaskResult]:
        """Yield the results in the order of the tasks, however those raced."""
        self._progress.begin(stage.phase, work.size)
        self._metrics.begin_stage(stage.phase, self._workers.processes)
        begun, ended, readers = deque[int](), dict[int, list[TaskResult]](), _readers(stage)

        def attempt(number: int, item: Any, more: sizing.More, saving: Any) -> TaskAttempt:
            begun.append(number)
            return TaskAttempt(self._task(stage, number, item, saving), self._progress, more)

        attempts = starmap(attempt, work.tasks)
        for task, results in schedule(
            attempts, self._workers.executor, self._metrics, self._progress
        ):
            ended[task.number] = results
            self._workers.tokens.used |= results[-1].tokens
            self._free_spools(task.input)
            for path in task.input.files if readers else ():
                readers[path] -= 1
                if not readers[path]:
                    locked_dirs.discard(path)
            while begun and begun[0] in ended:
                yield from ended.pop(begun.popleft())

    def _gather(self, results: Iterable[TaskResult]) -> StageResult[Any]:
        gathered = StageResult[Any]([], Counter())
        for result in results:  # in order, so that sums of floats are always the same
            gathered.values.append(result.value)
            gathered.counters.update(result.counters)
            if result.rejects:
                self.rejects.append(result.rejects)
        self._metrics.end_stage(gathered.counters)
        return gathered

    def _task(self, stage: Stage[Any, Any], number: int, item: Any, saving: Any) -> Task:
        # A bound method would take the whole job along with each task.
        step = stage.step.__name__ if isinstance(stage.step, MethodType) else stage.step
        is_split = isinstance(item, InputSplit)
        shares_memory = is_split and self._input.plans[item.source].has_large_windows
        return Task(step, number, item, self._is_large(), shares_memory, saving, stage.shared)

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
