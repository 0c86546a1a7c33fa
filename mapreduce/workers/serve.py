"""A local worker's whole life: it answers the driver's messages until the driver is gone.

to the worker   job(parcel, prints to stderr)  task(task, late classes)  more(input)  end  exit
to the driver   advance(bytes)  ask  done(receipt)  failed(error)
"""

import fcntl
import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mapreduce import machine
from mapreduce.storage import LOCAL
from mapreduce.workers.channel import Channel
from mapreduce.workers.executor import Link
from mapreduce.workers.parcel import Parcel, Receiver, sendable
lazy from mapreduce.workers.modules import Freshness


def main(incoming: int, outgoing: int, lifeline: int) -> None:
    channel = Channel(incoming, outgoing)
    for descriptor in (incoming, outgoing, lifeline):
        os.set_inheritable(descriptor, False)
    # A child that the user forks must not hide this worker's death by holding its pipe open.
    os.register_at_fork(after_in_child=channel.close)
    _die_with_driver(lifeline)
    LOCAL.may_map = True
    machine.keep_freed_buffers()
    gc.freeze()  # the imports, which ran faster without the collector
    gc.enable()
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
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._stdout = os.dup(1)
        self._environment = dict(os.environ)
        self._folder: int | str = "."
        with suppress(OSError):  # not by name, which another folder may take
            self._folder = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        self._parcel: Parcel | None = None
        self._receiver: Receiver | None = None
        self._freshness: Any = None
        self._is_asking, self._unreported = False, 0
        self._more: list[Any] = []

    def serve(self) -> None:
        while True:
            kind, *arguments = self._channel.receive()
            handlers = {"job": self._begin, "task": self._run, "end": self._end, "exit": sys.exit}
            handlers[kind](*arguments)  # type: ignore[operator]

    def _begin(self, parcel: Parcel, prints_to_stderr: bool) -> None:
        os.dup2(2 if prints_to_stderr else self._stdout, 1)
        self._parcel, sys.argv = parcel, parcel.arguments
        if parcel.has_user_code:
            self._freshness = self._freshness or Freshness()
            self._freshness.forget_stale(parcel.module_globals)

    def _run(self, task: object, late_classes: bytes) -> None:
        assert self._parcel is not None
        link = Link(self._advance, self._ask)
        try:
            self._receiver = self._receiver or Receiver(self._parcel)
            reply = "done", self._receiver.run(task, late_classes, link)
        except BaseException as error:
            reply = "failed", sendable(error)
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        self._answer()  # to a task that failed before it needed one
        self._unreported = 0
        self._channel.send(*reply)

    def _advance(self, size: int) -> None:
        # A long answer blocks the driver until it is read, so until then a report could block both.
        if self._is_asking and self._channel.has_news():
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

    def _end(self) -> None:
        """Let go of what the job's functions kept, such as a model or an open file."""
        had_user_code = self._parcel is not None and self._parcel.has_user_code
        self._parcel = self._receiver = None
        if had_user_code:
            gc.collect()
            self._restore()

    def _restore(self) -> None:
        """Undo what the user's code did to the folder and environment that the next job expects."""
        for name in os.environ.keys() - self._environment:
            del os.environ[name]
        os.environ.update(self._environment)
        with suppress(OSError):
            os.chdir(self._folder)
