"""What a user's function can ask of the task that runs it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn
lazy import random as standard_random

from mapreduce.errors import Error, RecordError, shorten


class TaskState:
    """What lies behind `mr.counter`, `mr.input_path` and `mr.random` in one task."""

    def __init__(self, draws: Any = None) -> None:
        self.counters: defaultdict[str, float] = defaultdict(int)
        self.path: str | None = None
        self.draws = draws


# Dask runs several tasks in one process, each on its thread.
_current: ContextVar[TaskState | None] = ContextVar("task", default=None)
_running: list[TaskState] = []


@contextmanager
def entered(task: TaskState) -> Iterator[None]:
    """Make `task` the current one, for the length of a `with`."""
    token = _current.set(task)
    _running.append(task)
    try:
        yield
    finally:
        _running.remove(task)
        _current.reset(token)


@contextmanager
def aside() -> Iterator[None]:
    """Run a job's code outside any task: its counters are dropped, and `mr.random` fails."""
    with _current.set(TaskState()):
        yield


def counter(name: str, amount: float = 1) -> None:
    """Add `amount` to one of the job's counters, which end up in `Result.counters`.

    A task that is retried counts once. Outside a job this does nothing, so that a mapper can be
    tried out by calling it.

    Args:
        name: The counter's name. A counter starts at 0.
        amount: The int or float to add.

    >>> import mapreduce as mr
    >>> def mapper(line):
    ...     if line:
    ...         yield line
    ...     else:
    ...         mr.counter("blank lines")
    >>> mr.run(mr.items(["a", "", "b", ""]), mapper).counters["blank lines"]
    2
    """
    if type(amount) is not int and type(amount) is not float:
        amount = _as_number(amount)
    if not isinstance(name, str):
        raise RecordError(f"a counter's name must be a str, not {shorten(name)}")
    if task := _current.get() or _task_of_other_thread():
        task.counters[name] += amount


def input_path() -> str:
    r"""Return the file that the mapper's current record comes from. It takes no arguments.

    Raises `mr.Error` outside a mapper, or if the records do not come from files.

    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> _ = Path("pets.txt").write_text("cat\ndog\n")
    >>> list(mr.run("pets.txt", lambda line: [(line, mr.input_path())]))
    [('cat', 'pets.txt'), ('dog', 'pets.txt')]
    """
    task = _current.get() or _task_of_other_thread()
    if task is None:
        raise Error("mr.input_path() works only inside a mapper")
    if task.path is None:
        raise RecordError("mr.input_path() works only in a mapper whose records come from files")
    return task.path


def random() -> float:
    """Return a float in [0, 1) that is the same for any workers, budget or cluster.

    It takes no arguments, and works in a mapper, a reducer or `compute`. The number depends on
    the job's `seed`, on the record's place or the key, and on the call's earlier draws. Outside
    a job it is `random.random()`, so that a mapper can be tried out by calling it. A mapper of
    `.batches()` or `.arrow()` may not draw, since its batches vary with the workers.

    >>> import mapreduce as mr
    >>> def sample(number):
    ...     if mr.random() < 0.1:
    ...         yield number
    >>> numbers = mr.items(range(1000))
    >>> list(mr.run(numbers, sample, seed=1)) == list(mr.run(numbers, sample, seed=1, workers=1))
    True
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
