"""A job as it looks from outside: its processes, its memory and the files that it leaves."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.measure import summed_memory

ROOT = Path(__file__).resolve().parent.parent
_LEAST_INTERVAL = 0.01
_SAMPLING_SHARE = 0.1  # Of one core. Reading PSS walks the page tables, so it is not free.

Job = subprocess.Popen[bytes]


class Failure(AssertionError):
    """The product broke a promise."""


class Usage(NamedTuple):
    seconds: float
    memory: int  # the peak of all processes together


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        expect(time.monotonic() < deadline, f"waited {seconds} s in vain for {what}")
        time.sleep(0.005)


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


def measure(command: Sequence[object], **options: Any) -> Usage:
    """Run a command that must succeed."""
    began, peak, interval = time.perf_counter(), 0, _LEAST_INTERVAL
    with started(command, **options) as job:
        while not _ends_within(job, interval):
            sampling = time.thread_time()
            peak = max(peak, summed_memory(processes_of(job)))
            interval = max(_LEAST_INTERVAL, (time.thread_time() - sampling) / _SAMPLING_SHARE)
        seconds = time.perf_counter() - began
    expect(job.returncode == 0, f"the job ended with status {job.returncode}")
    return Usage(seconds, peak)


def _ends_within(job: Job, seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        job.wait(seconds)
    return job.returncode is not None


def leftovers(*folders: Path) -> list[Path]:
    """Return the scratch folders and drafts of output, anywhere under `folders`."""
    return [path for folder in folders for path in folder.rglob(".mapreduce-*")]


def read_output(path: Path) -> bytes | None:
    """Return what a file or a finished folder of parts holds, or None if there is neither."""
    if not path.is_dir():
        return path.read_bytes() if path.exists() else None
    parts = sorted(path.glob("part-*"))
    if not (path / "_SUCCESS").exists():
        expect(not parts, f"{path} holds parts but no _SUCCESS")
        return None
    return b"".join(part.read_bytes() for part in parts)
