"""Stages: the unit in which a job tells the engine what to run."""

from collections import Counter
from collections.abc import Callable, Collection, Generator, Sequence
from typing import Any, NamedTuple, Protocol

from mapreduce.engine.tasks.context import TaskContext

type Step[S, T] = Callable[[TaskContext, S], T]  # a method of the job, or a plain function
# A generator that yields stages, is sent the result of each, and returns a T.
type Stages[T] = Generator[Stage[Any, Any], StageResult[Any], T]


class TaskInput(Protocol):
    """What one task reads, such as a key range."""

    @property
    def size(self) -> int: ...
    @property
    def files(self) -> Collection[str]:
        """The scratch files that it lies in."""


class StageResult[T](NamedTuple):
    """All that a stage leaves behind."""

    values: list[T]  # one for each task, in the order of their inputs
    counters: Counter[str]


class Stage[S, T](NamedTuple):
    """One step, run in parallel as a task for each input.

    Before it starts, every scratch file is freed that neither an input nor `keeps` names.
    """

    phase: str  # for the progress bar and the report
    step: Step[S, T]
    inputs: Sequence[TaskInput] | None = None  # None for the job's input, cut into splits
    keeps: Collection[str] = ()  # files that a later stage needs
    consumes: bool = False  # an input's files are freed as soon as no other task needs them
    is_divisible: bool = False  # its inputs are ranges of the same keys, which may be cut anew
    is_saved: bool = True  # its tasks write only in scratch, so a checkpoint can stand for them
    state: Any = None  # from which `Job.resume` would begin with this stage
    shared: Any = None  # something small that every task gets

    def run(self) -> Stages[StageResult[T]]:
        """Within a job's `stages`, write `result = yield from stage.run()`."""
        return (yield self)

    def values(self) -> Stages[list[T]]:
        return (yield self).values


def joined[T](stage: Stage[Any, list[T]]) -> Stages[list[T]]:
    """Run a stage whose tasks each give a list, and join the lists in order."""
    return [item for items in (yield stage).values for item in items]
