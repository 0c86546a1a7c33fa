"""Lets SIGINT, SIGTERM and SIGHUP unwind a job, so that it cleans up before the process ends."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mapreduce.callbacks.user_errors import Terminated
from mapreduce.storage import locked_dirs

_DEFAULTS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGHUP: signal.SIG_DFL,
}


class Interrupts:
    """A signal raises, unless it is held; clean-up is never cut short by another."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._is_held = False

    def hold(self) -> None:
        """Put signals off from here on: the job is being committed or cleaned up."""
        self._is_held = True

    def check(self) -> None:
        """Raise for a signal that has come. A finaliser or the user's code may swallow a raise."""
        if self.received:
            raise KeyboardInterrupt if self.received == signal.SIGINT else Terminated

    def handle(self, number: int, _frame: object) -> None:
        is_unwinding = self.received and isinstance(sys.exception(), KeyboardInterrupt | Terminated)
        self.received = self.received or number
        if not (self._is_held or is_unwinding):
            self.check()


@contextmanager
def guarded(is_last_act: bool) -> Iterator[Interrupts]:
    """Take over the signals that the program has left at their defaults.

    If the job `is_last_act` of its process, a signal that comes after the commit is dropped, so
    that the exit status tells the truth about the output.
    """
    interrupts, taken, is_done = Interrupts(), [], False
    try:
        with suppress(ValueError):  # only the main thread may set handlers
            for number, default in _DEFAULTS.items():
                if signal.getsignal(number) == default:
                    signal.signal(number, interrupts.handle)
                    taken.append(number)
        yield interrupts
        is_done = True
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_IGN if is_done and is_last_act else _DEFAULTS[number])
        if interrupts.received and not (is_done and is_last_act):
            if interrupts.received != signal.SIGINT:
                locked_dirs.release_all()
                signal.raise_signal(interrupts.received)
                sys.exit(128 + interrupts.received)  # a container's first process outlives that
            if is_done:
                raise KeyboardInterrupt
