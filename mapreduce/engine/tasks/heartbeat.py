"""A running task's reports of its progress, and samples of its memory."""

import time

from mapreduce.resources import machine
from mapreduce.workers.executor import DriverLink

_SECONDS = 0.05


class Heartbeat:
    def __init__(self, link: DriverLink) -> None:
        self.peak_memory = self.total = self._unreported = 0
        self._link, self._due = link, time.monotonic() + _SECONDS

    def advance(self, size: int) -> None:
        self.total += size
        self._unreported += size
        if time.monotonic() > self._due:
            self.beat()

    def beat(self) -> None:
        self.peak_memory = max(self.peak_memory, machine.resident_memory())
        self._link.advance(self._unreported)
        self._unreported, self._due = 0, time.monotonic() + _SECONDS
