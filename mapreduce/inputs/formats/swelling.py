"""Keeps records that swell when they are parsed within the budget.

Every worker has room set aside for the copies of a large record. One whose record needs more
borrows the others' room, by waiting until none of them has a large record.
"""

from collections.abc import Callable, Iterable, Iterator
lazy import fcntl

from mapreduce.errors import Error
from mapreduce.inputs.files.windows import Window
from mapreduce.kernels.text.lines import count_lines
from mapreduce.resources.budget import Budget, advise
from mapreduce.resources.sizes import format_size

_SMALL = 16  # this fraction of the largest record fits a worker's own room, however it swells


def admitted(
    windows: Iterable[Window], estimate: Callable[[memoryview], int], budget: Budget
) -> Iterator[Window]:
    """Yield each window once there is room to parse it, which lasts until the next is asked for."""
    for window in windows:
        if len(window.data) <= budget.record // _SMALL:
            yield window
            continue
        size = estimate(window.data)
        if size > budget.swollen:
            raise _too_large(window, size)
        if budget.lock is None:
            yield window
            continue
        with open(budget.lock, "a+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if 2 * size > 3 * budget.record else fcntl.LOCK_SH)
            yield window


def _too_large(window: Window, size: int) -> Error:
    advice = advise(lambda larger: larger.swollen >= size)
    place = window.place(count_lines(window.data[:-2]))  # a long line ends its window
    return Error(
        f"a record that takes about {format_size(size)} once parsed is too large for the budget; "
        f"{advice}\nat {place}"
    )
