"""The driver's side of a job on a Dask cluster. Dask places the tasks; `worker.py` runs them."""

import pickle
import queue
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, NoReturn

from distributed import Client, KilledWorker
from distributed.deploy import Cluster as DaskCluster

from mapreduce.errors import Error, Explaining, UsageError, shorten, warn
from mapreduce.resources import budget
from mapreduce.resources.sizes import format_size
from mapreduce.storage.store import new_name, shown
from mapreduce.workers.dask import preflight
from mapreduce.workers.dask import worker as dask_worker
from mapreduce.workers.executor import TaskAttempt
from mapreduce.workers.shipping.job import JobSerializer

_CONNECT_SECONDS = 5
_FIRST_WORKER_SECONDS = 10
_ANSWER_SECONDS = 120
_DISMISS_SECONDS = 10
_RECOUNT_SECONDS = 1
_TASKS_SHARE = 0.6  # of a worker's memory limit: Dask's own target for the data that it holds
_INSTALL = "install the driver's version on every worker, and restart them"


class Cluster:
    """A connection to a Dask scheduler whose workers have been checked. `undo` closes it."""

    def __init__(self, given: object, undo: ExitStack) -> None:
        self.client = _connect(given, undo)
        self.address = shown(self.client.scheduler.address)
        self.dask_errors = _DaskErrors(self.address)
        with self.dask_errors:
            self.workers = self.survey() or self._first_workers()

    @property
    def is_adaptive(self) -> bool:
        return getattr(self.client.cluster, "_adaptive", None) is not None  # Dask has no public way

    def _first_workers(self) -> list[_Worker]:
        """Wait for a worker: briefly, unless the cluster object has asked for some."""
        # An adaptive cluster starts workers only for a task that is waiting.
        demand = self.client.submit(int, key=f"mapreduce-{new_name()}")
        deadline = time.monotonic() + _FIRST_WORKER_SECONDS
        empty, has_warned = f"the Dask scheduler at {self.address} has no workers", False
        try:
            while not (workers := self.survey()):
                if time.monotonic() > deadline:
                    if not (self.is_adaptive or getattr(self.client.cluster, "plan", None)):
                        start = f"start some with `dask worker {self.address}`, or wait for them"
                        raise Error(f"{empty}; {start}")
                    if not has_warned:
                        warn(f"{empty} yet; waiting for one")
                    has_warned = True
                time.sleep(0.1)
        finally:
            demand.release()
        return workers

    @property
    def threads(self) -> int:
        return sum(worker.threads for worker in self.workers)

    def task_memory(self, asked: int | None) -> int:
        """Return the memory of one task: by default, what the tightest worker has for a thread."""
        address, threads, limit = min(self.workers, key=lambda one: one.limit / one.threads)
        has = f"the worker {address} has {format_size(limit)} for {threads} threads"
        if asked is not None and asked * threads > limit:
            warn(f"{has}, and --memory lets a task on each take {format_size(asked)}")
        memory = asked or int(_TASKS_SHARE * limit / threads)
        if memory < budget.LEAST:
            raise Error(f"{has}, which is too little; raise its --memory-limit or lower --nthreads")
        return memory

    def survey(self, addresses: list[str] | None = None) -> list[_Worker]:
        """Describe the workers, or fail if one has another version."""
        workers, problems = [], {}
        for address, answer in self.ask(dask_worker.describe, addresses=addresses).items():
            if isinstance(answer, Exception):
                problems[address] = f"cannot load mapreduce: {answer}\n{_INSTALL}"
            elif answer[0] != preflight.VERSION:
                versions = f"has {answer[0]}, and the driver has {preflight.VERSION}"
                problems[address] = f"{versions}\n{_INSTALL}"
            else:
                workers.append(_Worker(address, *answer[1:]))
        _refuse(problems)
        return workers

    def ask(
        self,
        function: Callable[..., object],
        *arguments: object,
        addresses: list[str] | None = None,
        seconds: float | None = _ANSWER_SECONDS,
    ) -> dict[str, Any]:
        """Call `function` on workers, and return the answers of those that are still there."""
        answers = self.client.run(
            function, *arguments, workers=addresses, on_error="return", callback_timeout=seconds
        )
        return {at: answer for at, answer in answers.items() if not isinstance(answer, OSError)}


class _DaskErrors(Explaining):
    """Turns an exception from Dask into an `Error` that names the cluster."""

    def __init__(self, address: str) -> None:
        self._address = address

    def explain(self, error: Exception) -> NoReturn:
        raise Error(
            f"lost touch with the Dask cluster at {self._address}: {str(error) or 'no answer'}\n"
            "see the logs of its scheduler and workers, and run the job again"
        ) from error


class OnCluster:
    """An executor that runs tasks on a Dask cluster.

    `most` caps the tasks under way, which otherwise follow the cluster's size.
    """

    is_local = False

    def __init__(
        self,
        cluster: Cluster,
        serializer: JobSerializer,
        places: preflight.Places,
        most: int | None,
    ) -> None:
        self._cluster, self._client, self._serializer = cluster, cluster.client, serializer
        self._job = f"mapreduce-{new_name()}"
        self._admission = pickle.dumps((serializer.job, places))
        self._most, self._threads = most or sys.maxsize, cluster.threads
        self._counted = time.monotonic()
        self._running: dict[Any, TaskAttempt] = {}  # by future
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with cluster.dask_errors:
            # Workers watch this key, which the scheduler forgets if the driver dies.
            self._job_future = self._client.submit(int, key=self._job)
            try:
                self._admit([worker.address for worker in cluster.workers])
            except BaseException:
                self.close()
                raise

    @property
    def slots(self) -> int:
        # An adaptive cluster grows only while it has more tasks than threads.
        wanted = 2 * self._threads if self._cluster.is_adaptive else self._threads
        return max(min(wanted, self._most), 1)

    def submit(self, attempt: TaskAttempt) -> None:
        call = _Call(
            dask_worker.run, (self._job, attempt.task, self._serializer.late_definitions())
        )
        # A key of its own, or Dask would hand a retry the old result.
        key = f"mapreduce_{getattr(attempt.task, 'name', 'task')}-{new_name()}"
        with self._cluster.dask_errors:
            future = self._client.submit(pickle.loads, pickle.dumps(call), key=key)
            self._running[future] = attempt
            future.add_done_callback(self._ended.put)

    def wait(self, timeout: float) -> list[tuple[TaskAttempt, object]]:
        futures = []
        with suppress(queue.Empty):
            futures.append(self._ended.get(timeout=timeout))
            while True:
                futures.append(self._ended.get_nowait())
        with self._cluster.dask_errors:
            outcomes = self._gather(futures)
            ended = list(zip(map(self._running.pop, futures), outcomes, strict=True))
            self._recount()
            return self._without_new_workers(ended)

    def finish(self) -> None:
        if self._serializer.job.has_user_code:
            with self._cluster.dask_errors:
                answers = self._cluster.ask(dask_worker.finish, self._job, seconds=None)
            _refuse({address: str(problem) for address, problem in answers.items() if problem})

    def close(self) -> None:
        # Workers that miss this notice by themselves that the job has gone.
        with suppress(Exception):
            if self._client.status == "running":
                self._client.cancel(list(self._running))
                self._cluster.ask(dask_worker.dismiss, self._job, seconds=_DISMISS_SECONDS)
        self._running.clear()
        self._job_future.release()

    def _admit(self, addresses: list[str]) -> None:
        answers = self._cluster.ask(
            dask_worker.admit, self._job, self._admission, addresses=addresses
        )
        _refuse({address: str(problem) for address, problem in answers.items() if problem})

    def _gather(self, futures: list[Any]) -> list[object]:
        try:
            outcomes = list(map(pickle.loads, self._client.gather(futures) if futures else ()))
        except KilledWorker as error:
            task = next(t.task for future, t in self._running.items() if future.key == error.task)
            raise Error(
                f"Dask workers kept dying on {getattr(task, 'input', task)}; "
                f"the last was {error.last_worker.address}\n"
                "see their logs; if memory ran out, lower --memory"
            ) from None
        except Exception:
            if self._client.status == "running":
                self._cluster.survey()  # names a new worker that could not unpickle its task
            raise
        for outcome in outcomes:
            if isinstance(outcome, Error):
                raise outcome
        return outcomes

    def _without_new_workers(
        self, ended: list[tuple[TaskAttempt, object]]
    ) -> list[tuple[TaskAttempt, object]]:
        """Check and admit the workers that have joined, and submit their tasks again."""
        refused = [
            (attempt, out.address)
            for attempt, out in ended
            if isinstance(out, dask_worker.NewWorker)
        ]
        if addresses := list({address for _, address in refused}):
            self._cluster.survey(addresses)
            self._admit(addresses)
        for attempt, _ in refused:
            self.submit(attempt)
        return [pair for pair in ended if not isinstance(pair[1], dask_worker.NewWorker)]

    def _recount(self) -> None:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            had, self._threads = self._threads, sum(self._client.nthreads().values())
            self._counted = time.monotonic()
            if had and not self._threads and not self._cluster.is_adaptive:
                warn(f"the cluster at {self._cluster.address} has no workers left; waiting for one")


class _Worker(NamedTuple):
    address: str
    threads: int
    limit: int


class _Call(NamedTuple):
    """A call that is made by unpickling it. To the scheduler it is bytes, needing no import."""

    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> Any:
        return self.function, self.arguments


def _connect(given: Any, undo: ExitStack) -> Any:
    if isinstance(given, Client):
        if given.asynchronous or given.status != "running":
            raise UsageError("cluster must be a Client that is open, and not asynchronous")
        return given
    # Given no address, a Client would start a cluster of its own.
    if not (isinstance(given, DaskCluster) or (isinstance(given, str) and given.strip())):
        raise UsageError(
            f"cluster must be an address such as tcp://host:8786, or a Client, not {shorten(given)}"
        )
    name = shown(given if isinstance(given, str) else given.scheduler_address)
    if isinstance(given, str) and (name != given or "@" in given):
        raise UsageError("a scheduler's address takes no credentials; Dask uses TLS certificates")
    try:
        client = Client(given, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise Error(
            f"cannot reach a Dask scheduler at {name}: {error}\n"
            "check the address, and that `dask scheduler` is running there"
        ) from None
    undo.callback(_disconnect, client)
    return client


def _disconnect(client: Any) -> None:
    with suppress(OSError):  # the job's outcome does not depend on it
        client.close()


def _refuse(problems: dict[str, str]) -> None:
    if problems:
        first, *others = sorted(problems)
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        also = f"\nalso unfit: {', '.join(others[:3])}{more}" if others else ""
        raise Error(f"the worker {first} {problems[first]}{also}")
