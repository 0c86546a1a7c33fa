"""Local workers for one job. They start when a task needs one, and stay warm for the next job."""

import atexit
import os
import threading

from mapreduce.workers.executor import Ticket
from mapreduce.workers.parcel import Sender
from mapreduce.workers.process import Worker, readable, surroundings

_warm: list[tuple[object, Worker]] = []
_warm_lock = threading.Lock()


class Pool:
    is_local = True

    def __init__(self, sender: Sender, slots: int, prints_to_stderr: bool, peers: int = 0) -> None:
        """`peers` is how many warm workers to leave for other pools."""
        self.slots = slots
        self._sender, self._prints_to_stderr = sender, prints_to_stderr
        self._surroundings = surroundings()
        # These have not heard of this job.
        self._spare = _take_warm(self._surroundings, slots, peers)
        self._idle: list[Worker] = []
        self._busy: dict[Worker, Ticket] = {}

    def submit(self, ticket: Ticket) -> None:
        has_user_code = self._sender.parcel.has_user_code
        worker = _pop_alive(self._idle)
        is_new = worker is None
        worker = worker or _pop_alive(self._spare) or Worker(may_fork=not has_user_code)
        self._busy[worker] = ticket
        if is_new:
            worker.has_run_user_code |= has_user_code
            worker.send("job", self._sender.parcel, self._prints_to_stderr)
        worker.send("task", ticket.task, self._sender.late_classes())

    def wait(self, timeout: float) -> list[tuple[Ticket, object]]:
        ended: list[tuple[Ticket, object]] = []
        for worker in readable(list(self._busy), timeout):
            if (outcome := self._hear(worker)) is not None:
                ended.append((self._busy.pop(worker), outcome))
        return ended

    def _hear(self, worker: Worker) -> object:
        """Take one message, and return the task's receipt or `Death` if it has ended."""
        try:
            kind, *arguments = worker.channel.receive()
        except EOFError:
            return worker.reap()
        if kind == "done":
            self._idle.append(worker)
            return arguments[0]
        if kind == "failed":
            raise arguments[0]
        if kind == "ask":
            worker.send("more", self._busy[worker].more())
        else:
            self._busy[worker].advance(*arguments)
        return None

    def close(self) -> None:
        for worker in self._busy:
            worker.kill()
        idle = [worker for worker in self._idle if worker not in self._busy]
        Worker.stop_all([worker for worker in idle if worker.is_fork])
        idle = [worker for worker in idle if not worker.is_fork]
        for worker in idle:
            worker.send("end")
        with _warm_lock:
            _warm.extend((self._surroundings, worker) for worker in idle + self._spare)
        self._busy, self._idle, self._spare = {}, [], []


def _pop_alive(idle: list[Worker]) -> Worker | None:
    """A worker that died while it was idle must not count against the next task."""
    while idle and not idle[-1].is_idle_and_alive():
        idle.pop().kill()
    return idle.pop() if idle else None


def _take_warm(wanted: object, count: int, peers: int = 0) -> list[Worker]:
    """Return up to `count` warm workers. The rest would only use up the budget, so they end."""
    with _warm_lock:
        warm, _warm[:] = _warm[:], []
    usable = [worker for has, worker in warm if has == wanted and worker.is_idle_and_alive()]
    Worker.stop_all([worker for _, worker in warm if worker not in usable[: count + peers]])
    with _warm_lock:
        _warm.extend((wanted, worker) for worker in usable[count : count + peers])
    return usable[:count]


@atexit.register
def stop_warm() -> None:
    _take_warm(None, 0)


os.register_at_fork(after_in_child=_warm.clear)
