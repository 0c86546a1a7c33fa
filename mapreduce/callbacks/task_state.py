"""What a user's function can ask of the task that runs it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn
lazy import random as standard_random

from mapreduce.errors import Error, RecordError, shorten


class TaskState:
    def __init__(self, draws: Any = None) -> None:
        self.counters: defaultdict[str, float] = defaultdict(int)
        self.path: str | None = None
        self.draws = draws


# Dask runs several tasks in one process, each on its thread.
_current: ContextVar[TaskState | None] = ContextVar("task", default=None)
_running: list[TaskState] = []


@contextmanager
def entered(task: TaskState) -> Iterator[None]:
    token = _current.set(task)
    _running.append(task)
    try:
        yield
    finally:
        _running.remove(task)
        _current.reset(token)


@contextmanager
def aside() -> Iterator[None]:
    """Run code that is part of a job but of no task: it counts nothing, and may not draw."""
    with _current.set(TaskState()):
        yield


def counter(name: str, amount: float = 1) -> None:
    """Add `amount` to one of the job's counters.

    Outside a job this does nothing, so that a mapper can be tried out by calling it.
    """
    if type(amount) is not int and type(amount) is not float:
        amount = _as_number(amount)
    if not isinstance(name, str):
        raise RecordError(f"a counter's name must be a str, not {shorten(name)}")
    if task := _current.get() or _task_of_other_thread():
        task.counters[name] += amount


def input_path() -> str:
    """Return the file that the mapper's current record comes from."""
    task = _current.get() or _task_of_other_thread()
    if task is None:
        raise Error("mr.input_path() works only inside a mapper")
    if task.path is None:
        raise RecordError("mr.input_path() works only in a mapper whose records come from files")
    return task.path


def random() -> float:
    """Return a float in [0, 1) that is the same for any workers, budget or cluster.

    It depends on the job's `seed`, on the record's place or the key, and on the call's earlier
    draws. Outside a job it is `random.random()`, so that a mapper can be tried out by calling it.
    """
    task = _current.get() or _task_of_other_thread()
    if task is None:
        return standard_random.random()
    if task.draws is None:
        refuse_draw()
    return task.draws.draw()  # type: ignore[no-any-return]


def refuse_draw() -> NoReturn:
    raise RecordError(
        "mr.random() works only in a mapper, a reducer or compute; "
        "draw in one of those, and pass the number on in the value"
    )


def _task_of_other_thread() -> TaskState | None:
    """Return the task for a thread that the user's function started."""
    if len(_running) > 1:
        raise Error("start this thread with contextvars.copy_context().run, so it knows its task")
    return _running[0] if _running else None


def _as_number(amount: object) -> float:
    if hasattr(amount, "__index__"):
        return int(amount.__index__())
    if hasattr(amount, "__float__"):
        return float(amount.__float__())
    raise RecordError(f"a counter's amount must be a number, not {shorten(amount)}")
