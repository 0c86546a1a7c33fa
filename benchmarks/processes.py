"""Running a command and measuring it from outside. The checks and the tests use this too."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parent.parent

Job = subprocess.Popen[bytes]


class Usage(NamedTuple):
    status: int | None  # None after a timeout
    seconds: float
    memory: int  # the peak of all processes together


class Sampling(NamedTuple):
    """Whose memory is read, and how often. Reading PSS walks the page tables, so it is not free."""

    processes: Callable[[Job], list[psutil.Process]]
    least_interval: float
    share: float  # of one core, at most


@contextmanager
def started(command: Sequence[object], **options: Any) -> Iterator[Job]:
    """Run a command in a session of its own, by which even its orphans can be found and ended."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as job:
        try:
            yield job
        finally:
            for process in processes_of(job):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def processes_of(job: Job) -> list[psutil.Process]:
    """Return all that is still running of a job."""
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):  # It may have ended since it was listed.
            if pid and os.getsid(pid) == job.pid:
                process = psutil.Process(pid)
                found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def measure(
    command: Sequence[object], sampling: Sampling, timeout: float | None = None, **options: Any
) -> Usage:
    """Run a command to its end or its timeout."""
    done, status = threading.Event(), None
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as threads, started(command, **options) as job:
        peak = threads.submit(_peak_memory, job, sampling, done)
        try:
            with suppress(TimeoutError):  # `job.wait(timeout)` may look only every 50 ms
                status = threads.submit(job.wait).result(timeout)
            seconds = time.perf_counter() - began
        finally:
            done.set()
        return Usage(status, seconds, peak.result())


def _peak_memory(job: Job, sampling: Sampling, done: threading.Event) -> int:
    peak, interval = 0, sampling.least_interval
    while not done.wait(interval):
        began = time.thread_time()
        peak = max(peak, _summed_memory(sampling.processes(job)))
        interval = max(sampling.least_interval, (time.thread_time() - began) / sampling.share)
    return peak


def _summed_memory(processes: list[psutil.Process]) -> int:
    """Return the memory that `--memory` bounds."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):  # It may have ended since it was listed.
            if sys.platform == "linux":
                total += process.memory_full_info().pss
            else:
                total += process.memory_info().rss
    return total
