"""A local worker's whole life: it answers the driver's messages until the driver is gone.

to the worker   job(job, prints to stderr, library)  task(task, late definitions)  more(input)
                exit
to the driver   advance(bytes)  ask  done(result)  failed(error)
"""

import fcntl
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from mapreduce.callbacks.user_errors import users_traceback
from mapreduce.errors import Error, remade
from mapreduce.resources import machine
from mapreduce.storage import LOCAL
from mapreduce.workers.executor import DriverLink
from mapreduce.workers.local.channel import Channel
from mapreduce.workers.shipping.job import JobLoader, SerializedJob
lazy from mapreduce.workers.local.shutdown import Shutdown


def main(incoming: int, outgoing: int, lifeline: int) -> None:
    channel = Channel(incoming, outgoing)
    for descriptor in (incoming, outgoing, lifeline):
        os.set_inheritable(descriptor, False)
    # A child that the user forks must not hide this worker's death by holding its pipe open.
    os.register_at_fork(after_in_child=channel.close)
    _die_with_driver(lifeline)
    LOCAL.may_map = True
    machine.keep_freed_buffers()
    with suppress(EOFError, BrokenPipeError):
        _Server(channel).serve()


def _die_with_driver(lifeline: int) -> None:
    """Have the system kill this process group when the driver's end of the pipe closes.

    A thread that watched it would never get to run beside a mapper that holds the GIL.
    """
    signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        os.read(lifeline, 1)
        sys.exit()  # it had closed already


class _Server:
    """Handles the driver's messages, one at a time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._job: SerializedJob | None = None
        self._loader: JobLoader | None = None
        self._is_asking, self._unreported = False, 0
        self._more: list[Any] = []

    def serve(self) -> None:
        while True:
            self._handle(*self._channel.receive())

    def _handle(self, kind: str, *arguments: Any) -> None:
        {"job": self._begin, "task": self._run, "exit": self._exit}[kind](*arguments)  # type: ignore[operator]

    def _begin(self, job: SerializedJob, prints_to_stderr: bool, library: str | None) -> None:
        if prints_to_stderr:
            os.dup2(2, 1)
        self._job = job
        if job.has_user_code:
            sys.path_importer_cache.clear()  # the fork server may be older than a library
        if library:
            with suppress(ImportError):  # the first task will report it
                import_module(library)
        gc.freeze()  # the imports, which ran faster without the collector
        gc.enable()
        if job.has_user_code:
            self._shutdown = Shutdown(self._forget_job, partial(self._channel.send, "failed"))

    def _exit(self) -> None:
        self._shutdown.begin()

    def _forget_job(self) -> None:
        self._loader = None

    def _run(self, task: object, late_definitions: list[bytes]) -> None:
        link = DriverLink(self._advance, self._ask)
        try:
            if self._job is not None:
                self._loader, self._job = JobLoader(self._job), None
            assert self._loader is not None
            reply = "done", self._loader.run(task, late_definitions, link)
        except BaseException as error:
            reply = "failed", _sendable(error)
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        self._answer()  # to a task that failed before it needed one
        self._unreported = 0
        self._channel.send(*reply)

    def _advance(self, size: int) -> None:
        # A long answer blocks the driver until it is read, so until then a report could block both.
        if self._is_asking and self._channel.has_message():
            self._answer()
        self._unreported += size
        if not self._is_asking:
            self._channel.send("advance", self._unreported)
            self._unreported = 0

    def _ask(self) -> Callable[[], list[Any]]:
        self._channel.send("ask")
        self._is_asking = True
        return self._answer

    def _answer(self) -> list[Any]:
        if self._is_asking:
            _, self._more = self._channel.receive()
            self._is_asking = False
        return self._more


def _sendable(error: BaseException) -> Error:
    """Return an error that is sure to unpickle in the driver."""
    if isinstance(error, Error) and type(error).__module__ == Error.__module__:
        return remade(error, *error.args)
    if isinstance(error, MemoryError):
        return Error("a worker ran out of memory; lower --memory or --workers")
    return Error(f"a task failed: {users_traceback(error)}")
