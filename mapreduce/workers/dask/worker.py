"""A Dask worker's side of a job: each of its threads hands its task to a local worker process.

The kernels hold the GIL, so on Dask's own threads tasks would run one at a time and starve its
heartbeat. A process also has the fixed hash seed, keeps the user's code out of Dask's, and can be
killed when the job is given up.
"""

import asyncio
import pickle
import threading
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from distributed import get_worker

from mapreduce.errors import Error, remade
from mapreduce.resources import machine
from mapreduce.workers.dask import preflight
from mapreduce.workers.executor import Death
from mapreduce.workers.local.pool import Pool
from mapreduce.workers.shipping.job import JobSerializer, SerializedJob

_TICK_SECONDS = 0.1
_WATCH_SECONDS = 1
_jobs: dict[str, _JobProcesses] = {}  # by job
_watchers: set[asyncio.Task[None]] = set()  # the event loop holds them only weakly


class NewWorker(NamedTuple):
    """The answer to a task, from a worker that has joined since the job began."""

    address: str


def describe(dask_worker: Any) -> tuple[str, int, int]:
    """Return the version, the threads and the memory limit. All versions must answer alike."""
    limit = dask_worker.memory_manager.memory_limit or machine.available_memory()
    return preflight.VERSION, dask_worker.state.nthreads, limit


async def admit(job: str, pickled: bytes, dask_worker: Any) -> str | None:
    """Take on a job, or return why not."""
    serialized, places = pickle.loads(pickled)
    try:
        await asyncio.to_thread(places.check)
    except Error as error:
        return str(error)
    _jobs.setdefault(job, _JobProcesses(serialized))
    watcher = asyncio.create_task(_watch(job, dask_worker.scheduler))
    _watchers.add(watcher)
    watcher.add_done_callback(_watchers.discard)
    return None


def run(job: str, task: object, late_definitions: list[bytes]) -> bytes:
    """Return, pickled, the task's result, `Death` or error, or a `NewWorker`."""
    address, processes = get_worker().address, _jobs.get(job)
    try:
        outcome = processes.run(task, late_definitions) if processes else NewWorker(address)
    except Error as error:
        outcome = remade(error, f"{error}\non the worker {address}")
    return pickle.dumps(outcome)


async def finish(job: str) -> str | None:
    """Have a job's processes exit normally, and return what goes wrong."""
    try:
        if processes := _jobs.get(job):
            await asyncio.to_thread(processes.finish)
    except Error as error:
        return f"failed: {error}"
    return None


async def dismiss(job: str) -> None:
    """End a job. After this, none of its tasks writes anything."""
    if processes := _jobs.pop(job, None):
        await asyncio.to_thread(processes.close)


async def _watch(job: str, scheduler: Any) -> None:
    """End the job if its driver dies: the scheduler then forgets the task of the job's name."""
    while job in _jobs:
        await asyncio.sleep(_WATCH_SECONDS)
        with suppress(OSError):
            if (await scheduler.get_task_status(keys=[job]))[job] is None:
                await dismiss(job)


class _Forwarder(JobSerializer):
    """Stands in for the serializer, and passes on the job that the driver has serialized."""

    def __init__(self, job: SerializedJob) -> None:
        self.job, self.late = job, list[bytes]()

    def late_definitions(self) -> list[bytes]:
        return self.late


class _Attempt(NamedTuple):
    task: object

    def advance(self, size: int) -> None:
        """On a cluster, progress moves a task at a time."""

    def more(self) -> list[Any]:
        return []


class _JobProcesses:
    """One job's processes on this worker: a pool of one for each task that runs at once."""

    def __init__(self, job: SerializedJob) -> None:
        self._forwarder = _Forwarder(job)
        self._new_pool = partial(Pool, self._forwarder, 1, prints_to_stderr=False)
        self._changed = threading.Condition()
        self._idle: list[Pool] = []
        self._running = 0
        self._is_closed = False

    def run(self, task: object, late_definitions: list[bytes]) -> object:
        with self._changed:
            self._forwarder.late = max(self._forwarder.late, late_definitions, key=len)
            pool = self._idle.pop() if self._idle else self._new_pool()
            self._running += 1
        try:
            return self._run_in(pool, task)
        except BaseException:
            pool.close()
            raise
        finally:
            with self._changed:
                self._idle.append(pool)
                self._running -= 1
                self._changed.notify_all()

    def _run_in(self, pool: Pool, task: object) -> object:
        if not self._is_closed:
            pool.submit(_Attempt(task))
        while not self._is_closed:
            for _, outcome in pool.wait(_TICK_SECONDS):
                return outcome
        pool.close()
        return Death(get_worker().address, "word that the driver had gone")

    def finish(self) -> None:
        for pool in self._idle[:]:
            pool.finish()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._running)
            while self._idle:
                self._idle.pop().close()
