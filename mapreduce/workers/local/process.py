"""One worker process, as its driver sees it."""

import os
import select
import signal
import weakref
from collections.abc import Collection
from contextlib import ExitStack, suppress

from mapreduce.storage.local import attempting, widen_pipe
from mapreduce.workers.executor import Death, worker_name
from mapreduce.workers.local import starting
from mapreduce.workers.local.channel import Channel

_all: weakref.WeakSet[Worker] = weakref.WeakSet()


class Worker:
    """A worker process and its pipes. Killing it also kills the processes that it has started."""

    def __init__(self, may_copy_driver: bool) -> None:
        copies_driver = may_copy_driver and starting.can_copy_driver()
        with attempting("start", "a worker"), ExitStack() as theirs, ExitStack() as ours:
            (tasks, outgoing), (incoming, replies), (lifeline, self._lifeline) = (
                _pipe(theirs, ours),
                _pipe(ours, theirs),
                _pipe(theirs, ours),
            )
            widen_pipe(outgoing)
            start = starting.DriverFork if copies_driver else starting.ServerFork
            self._process: starting.Process = start((tasks, replies, lifeline))
            ours.pop_all()
        self.channel = Channel(incoming, outgoing)
        _all.add(self)

    def send(self, *message: object) -> None:
        with suppress(BrokenPipeError):  # the reply pipe will tell of its death
            self.channel.send(*message)

    def is_idle_and_alive(self) -> bool:
        return not self.channel.has_message()

    def reap(self) -> Death:
        """Say how a worker whose pipe has closed ended. What it started ends too."""
        status = self.kill()
        return Death(
            worker_name(self._process.pid or 0), describe_exit(status), status == -signal.SIGKILL
        )

    def kill(self) -> int:
        self._send_kill()
        self.disown()
        return self._process.wait()

    def _send_kill(self) -> None:
        if self._process.pid and self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def await_exit(self) -> None:
        """Wait for a worker that was told to exit, and raise what goes wrong as it does."""
        with suppress(EOFError):
            _, error = self.channel.receive()
            raise error

    @staticmethod
    def kill_all(workers: Collection[Worker]) -> None:
        for worker in workers:
            worker._send_kill()  # all at once, since each takes a while to free its memory
        for worker in workers:
            worker.kill()

    def disown(self) -> None:
        self.channel.close()
        if self in _all:
            _all.remove(self)
            os.close(self._lifeline)


def readable(workers: list[Worker], timeout: float) -> list[Worker]:
    """Return the workers that have sent a message, or have died."""
    poll = select.poll()
    for worker in workers:
        poll.register(worker.channel.incoming, select.POLLIN)
    ready = {descriptor for descriptor, _ in poll.poll(1000 * timeout)}
    return [worker for worker in workers if worker.channel.incoming in ready]


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    names = {int(number): number.name for number in signal.Signals}
    return f"signal {names.get(-status, -status)}"


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


def _disown_all() -> None:
    for worker in list(_all):
        worker.disown()


os.register_at_fork(after_in_child=_disown_all)
