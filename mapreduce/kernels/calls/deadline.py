"""When a task should stop and save its work, cheap enough to ask before every record."""

from time import monotonic
from typing import Any, Self

import cython
from cython import cclass, declare, final
from cython.cimports.mapreduce.kernels.c_types import Flag, Size

QUICK_SECONDS = declare(cython.const[cython.double], 1e-3)
QUICK_CALLS = declare(cython.const[Size], 64)


class Deadline:
    """A time on the monotonic clock."""

    at: float
    checked: float
    wait: Size

    def __init__(self, at: float) -> None:
        self.at = at

    def has_passed(self) -> bool:
        return monotonic() > self.at

    def is_seen_to_pass(self) -> Flag:
        """Like `has_passed`, but while calls come quickly, only a few read the clock."""
        self.wait -= 1
        if self.wait > 0:
            return False
        now: cython.double = monotonic()
        self.wait = QUICK_CALLS if now - self.checked < QUICK_SECONDS else 1
        self.checked = now
        return now > self.at


@final
@cclass
class Until:
    """Iterates over the first of `records`, and over the rest until the deadline."""

    records: list[Any]
    deadline: Deadline
    taken = declare(Size, visibility="readonly")

    def __init__(self, records: list[Any], deadline: Deadline) -> None:
        self.records, self.deadline = records, deadline

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.taken >= len(self.records) or (self.taken and self.deadline.is_seen_to_pass()):
            raise StopIteration
        self.taken += 1
        return self.records[self.taken - 1]
