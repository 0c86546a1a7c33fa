"""The local workers of one job. Each starts when a task needs one, and ends with the job."""

from mapreduce.workers.executor import TaskAttempt
from mapreduce.workers.local.process import Worker, readable
from mapreduce.workers.shipping.job import JobSerializer


class Pool:
    """An executor with up to `slots` worker processes on this machine."""

    is_local = True

    def __init__(self, serializer: JobSerializer, slots: int, prints_to_stderr: bool) -> None:
        self.slots = slots
        self._serializer, self._prints_to_stderr = serializer, prints_to_stderr
        self._idle: list[Worker] = []
        self._busy: dict[Worker, TaskAttempt] = {}

    def preload(self, library: str) -> None:
        """Start every worker now, to import a library while the driver plans their tasks."""
        for _ in range(self.slots):
            self._start(library)

    def _start(self, library: str | None = None) -> None:
        job = self._serializer.job
        self._idle.append(worker := Worker(may_copy_driver=not job.has_user_code))
        worker.send("job", job, self._prints_to_stderr, library)

    def submit(self, attempt: TaskAttempt) -> None:
        # A worker that died while it was idle must not count against this task.
        while self._idle and not self._idle[-1].is_idle_and_alive():
            self._idle.pop().kill()
        if not self._idle:
            self._start()
        self._busy[worker := self._idle.pop()] = attempt
        worker.send("task", attempt.task, self._serializer.late_definitions())

    def wait(self, timeout: float) -> list[tuple[TaskAttempt, object]]:
        ended: list[tuple[TaskAttempt, object]] = []
        for worker in readable(list(self._busy), timeout):
            if (outcome := self._receive(worker)) is not None:
                ended.append((self._busy.pop(worker), outcome))
        return ended

    def _receive(self, worker: Worker) -> object:
        """Take one message, and return the task's result or `Death` if it has ended."""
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

    def finish(self) -> None:
        if self._serializer.job.has_user_code:  # other workers have nothing to flush
            for worker in self._idle:
                worker.send("exit")
            for worker in self._idle:
                worker.await_exit()

    def close(self) -> None:
        workers, self._busy, self._idle = {*self._busy, *self._idle}, {}, []
        Worker.kill_all(workers)
