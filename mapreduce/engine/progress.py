"""A job's progress: a bar in a terminal or a notebook, and plain lines in a log."""

import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
lazy import threading

lazy from tqdm import tqdm

from mapreduce.resources.sizes import format_size
lazy from mapreduce.engine.summary import summary

_DELAY_SECONDS = 0.4  # a quick job shows nothing, and is spared the import of tqdm
_LINE_SECONDS = 30


def open_progress(wanted: bool | None) -> Progress:
    """`wanted` is None to show it only in a terminal or a notebook."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if wanted is not False and (is_notebook or is_terminal()):
        return ProgressBar(0 if wanted else _DELAY_SECONDS)
    return ProgressLog() if wanted and sys.stderr else Progress()


def is_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Follows a job's phases and shows nothing."""

    is_on = False

    def __init__(self) -> None:
        self._phase: tuple[str, int | None] = ("", None)
        self._done = 0

    def begin(self, phase: str, size: int | None) -> None:
        self._phase, self._done = (phase, size), 0

    def advance(self, size: int) -> None:
        self._done += size

    def leave_terminal(self) -> None:
        """Make way for records that may go to the same terminal."""

    def close(self) -> None:
        self.is_on = False

    def summarize(self, stats: Mapping[str, Any]) -> None:
        """Say the last word on a job that has succeeded."""


class ProgressBar(Progress):
    """The phase, its rate and the time left, on a line that is erased at the end."""

    is_on = True

    def __init__(self, delay: float) -> None:
        super().__init__()
        self._due = time.monotonic() + delay
        self._bar: Any = None

    def begin(self, phase: str, size: int | None) -> None:
        super().begin(phase, size)
        if self._bar is not None:
            self._bar.set_description_str(phase, refresh=False)
            self._bar.total, self._bar.initial = size, 0  # `reset` keeps both
            self._bar.reset()

    def advance(self, size: int) -> None:
        super().advance(size)
        if self._bar is not None:
            self._bar.update(size)
        elif self.is_on and time.monotonic() >= self._due:
            self._bar = _new_bar(*self._phase, self._done)

    def leave_terminal(self) -> None:
        self.close()

    def close(self) -> None:
        super().close()
        if self._bar is not None:
            self._bar.close()
            self._bar = None


class ProgressLog(Progress):
    """A line as each phase begins, and another whenever the last is half a minute old.

    A thread keeps the time, since the driver may wait long for a pipe, an upload or a mapper.
    """

    is_on = True

    def __init__(self) -> None:
        super().__init__()
        self._began = self._phase_began = self._last_line = time.monotonic()
        self._due: dict[str, float] = {}  # when each kind of phase may be announced again
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._clock = threading.Thread(target=self._keep_time, daemon=True)

    def begin(self, phase: str, size: int | None) -> None:
        kind, now = phase.split()[0], time.monotonic()  # without a superstep's number
        with self._lock:
            super().begin(phase, size)
            self._phase_began = now
            if now >= self._due.get(kind, now):
                self._due[kind] = now + _LINE_SECONDS
                self._say(f"started on {format_size(size)}" if size else "started")
        if self._clock.ident is None:
            self._clock.start()

    def close(self) -> None:
        super().close()
        self._closed.set()
        if self._clock.is_alive():
            self._clock.join()

    def summarize(self, stats: Mapping[str, Any]) -> None:
        _log(summary(stats))

    def _keep_time(self) -> None:
        while not self._closed.wait(self._last_line + _LINE_SECONDS - time.monotonic()):
            with self._lock:
                if time.monotonic() >= self._last_line + _LINE_SECONDS:
                    self._say(self._state())

    def _state(self) -> str:
        size, done = self._phase[1], self._done
        if not done:
            return "running"
        rate = done / (time.monotonic() - self._phase_began)
        if not size or done > size:
            return f"{format_size(done)}, {format_size(rate)}/s"
        left = _duration((size - done) / rate)
        return f"{100 * done // size}% of {format_size(size)}, {format_size(rate)}/s, {left} left"

    def _say(self, state: str) -> None:
        self._last_line = time.monotonic()
        _log(f"mr: [{_duration(self._last_line - self._began)}] {self._phase[0]}: {state}")


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _log(text: str) -> None:
    with suppress(OSError, ValueError):  # a full or closed log must not cost the job
        sys.stderr.write(text + "\n")
        sys.stderr.flush()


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
