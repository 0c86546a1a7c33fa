"""The progress bar: the phase, its rate and the time left."""

import sys
import time
from typing import Any
lazy import threading

lazy from tqdm import tqdm

_DELAY_SECONDS = 0.4  # a quick job shows nothing, and is spared the import of tqdm


class Progress:
    """`wanted` is None to show it only in a terminal or a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        is_watched = is_notebook or bool(sys.stderr and sys.stderr.isatty())
        self.is_on = is_watched if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else _DELAY_SECONDS)
        self._bar: Any = None
        self._phase: tuple[str, int | None] = ("", None)
        self._done = 0

    def begin(self, phase: str, size: int | None) -> None:
        self._phase, self._done = (phase, size), 0
        if self._bar is not None:
            self._bar.set_description_str(phase, refresh=False)
            self._bar.total, self._bar.initial = size, 0  # `reset` keeps both
            self._bar.reset()

    def advance(self, size: int) -> None:
        self._done += size
        if self._bar is not None:
            self._bar.update(size)
        elif self.is_on and time.monotonic() >= self._due:
            self._bar = _new_bar(*self._phase, self._done)

    def close(self) -> None:
        self.is_on = False
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _new_bar(phase: str, size: int | None, done: int) -> Any:
    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0

    # Its own lock is a semaphore, which would start a process to look after it.
    Bar.set_lock(threading.RLock())
    return Bar(
        desc=phase,
        total=size,
        initial=done,
        unit="B",
        unit_scale=True,
        unit_divisor=1024,
        leave=False,
        miniters=0,  # so that the clock ticks while no bytes do
        dynamic_ncols=True,
    )
