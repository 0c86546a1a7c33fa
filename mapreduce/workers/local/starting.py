"""The two ways to start a worker: as a copy of the fork server, or of the driver itself.

Either has a process group of its own, no stdin, and of the driver's other files only its pipes.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn, Protocol

from mapreduce.resources import machine
from mapreduce.resources.budget import INTERPRETER
lazy from mapreduce.workers.local import fork_server, serve
lazy from mapreduce.workers.local.fork_server import Pipes


class Process(Protocol):
    """A started worker, however it was forked."""

    returncode: int | None

    @property
    def pid(self) -> int | None: ...

    def wait(self) -> int: ...


class ServerFork:
    """A worker forked from the fork server."""

    def __init__(self, pipes: Pipes) -> None:
        self.returncode: int | None = None
        self._server: fork_server.ForkServer | None = fork_server.current()
        self.pid = self._server.fork(pipes)

    def wait(self) -> int:
        if self._server is not None:
            self.returncode, self._server = self._server.wait(self.pid), None
        return self.returncode or 0


def can_copy_driver() -> bool:
    """Say whether this process has one thread, and holds little besides the engine."""
    if "logging" in sys.modules and sys.modules["logging"].getLogger("mapreduce").hasHandlers():
        return False  # a copy would send its warnings to files that it has closed
    return machine.threads() == 1 and machine.resident_memory() < 2 * INTERPRETER


class DriverFork:
    """A worker forked from the driver.

    It is ready at once, but lacks the fixed hash seed that the user's code is promised.
    """

    def __init__(self, pipes: Pipes) -> None:
        self.returncode: int | None = None
        # A handler that ran in the child would unwind the driver's stack there.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.pid = os.fork()
            if not self.pid:
                _become_worker(pipes)
            os.setpgid(self.pid, self.pid)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def wait(self) -> int:
        if self.returncode is None:
            try:
                self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            except ChildProcessError:  # the program ignores SIGCHLD
                self.returncode = 0
        return self.returncode


def _become_worker(pipes: Pipes) -> NoReturn:
    try:
        numbers = signal.valid_signals()
        # None of the driver's objects may be finalised here: a stream would flush, and then close.
        gc.freeze()
        _replaced = sys.stdout, sys.stderr, list(map(signal.getsignal, numbers))
        os.setpgid(0, 0)
        for number in numbers:
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _close_all_but(0, 1, 2, *pipes)
        sys.stdout = sys.stderr = open(2, "w", errors="backslashreplace")  # noqa: SIM115
        # pyarrow would load NumPy, whose threads spin, though only the user's code has use for it.
        sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
        serve.main(*pipes)
    finally:
        os._exit(1)


def _close_all_but(*kept: int) -> None:
    # In many builds `os.closerange` tries every number, and a container may allow a billion.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))).difference(kept):
        with suppress(OSError):  # that of the listing itself
            os.close(descriptor)
