"""What the scheduler needs of a set of workers, and the simplest such set: this process."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from mapreduce.workers.shipping.tokens import TokenTable


class DriverLink(NamedTuple):
    """A running task's connection to the driver."""

    advance: Callable[[int], None]  # reports bytes done; raises if the job has been given up
    # Asks for more input, and returns the function that waits for the answer.
    ask: Callable[[], Callable[[], list[Any]]]


TaskRunner = Callable[[Any, DriverLink, TokenTable], Any]  # runs one task of a job


class TaskAttempt(Protocol):
    """One try at a task, as the driver sees it."""

    @property
    def task(self) -> object: ...
    def advance(self, size: int) -> None: ...
    def more(self) -> list[Any]: ...


class Death(NamedTuple):
    """The outcome of a task whose worker ended before it sent a result."""

    worker: str
    cause: str
    may_be_memory: bool = False


class Executor(Protocol):
    """A set of workers that runs one job's tasks."""

    is_local: bool  # workers share the driver's machine, and can ask it for more input

    @property
    def slots(self) -> int:
        """How many tasks may be under way at once."""

    def submit(self, attempt: TaskAttempt) -> None: ...
    def wait(self, timeout: float) -> list[tuple[TaskAttempt, object]]:
        """Return the ended tasks, each with its result or `Death`; raise their errors."""

    def finish(self) -> None:
        """Have the workers exit normally, and raise if they cannot finish the user's files."""

    def close(self) -> None:
        """End the job, and any task that is still running."""


def worker_name(process: int) -> str:
    return f"{os.uname().nodename}:{process}"


class InProcess:
    """An executor that runs each task in the driver, when it is waited for."""

    is_local = True
    slots = 1

    def __init__(self, work: TaskRunner, table: TokenTable) -> None:
        self._work, self._table = work, table
        self._attempts: list[TaskAttempt] = []

    def submit(self, attempt: TaskAttempt) -> None:
        self._attempts.append(attempt)

    def wait(self, timeout: float) -> list[tuple[TaskAttempt, object]]:
        attempt = self._attempts.pop()
        link = DriverLink(attempt.advance, lambda: attempt.more)
        return [(attempt, self._work(attempt.task, link, self._table))]

    def finish(self) -> None:
        pass

    def close(self) -> None:
        pass
