"""What is expected of a job from outside: its status, its output and the files that it leaves."""

import gzip
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

from benchmarks import processes

_HANG_SECONDS = 120
_SAMPLING = processes.Sampling(processes.processes_of, least_interval=0.01, share=0.1)


class Failure(AssertionError):
    """The product broke a promise."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        expect(time.monotonic() < deadline, f"waited {seconds} s in vain for {what}")
        time.sleep(0.005)


def ending_of(job: processes.Job) -> tuple[bytes, str]:
    """Wait for a job, and return its stdout and stderr."""
    try:
        printed, said = job.communicate(timeout=_HANG_SECONDS)
    except TimeoutExpired:
        raise Failure("it hangs") from None
    return printed, said.decode(errors="replace")


def measure(command: Sequence[object], **options: Any) -> processes.Usage:
    """Run a command that must succeed."""
    usage = processes.measure(command, _SAMPLING, **options)
    expect(usage.status == 0, f"the job ended with status {usage.status}")
    return usage


def leftovers(*folders: Path) -> list[Path]:
    """Return the scratch folders and drafts of output, anywhere under `folders`."""
    return [path for folder in folders for path in folder.rglob(".mapreduce-*")]


def read_output(path: Path) -> bytes | None:
    """Return what a file or a finished folder of parts holds, or None if there is neither."""
    if not path.is_dir():
        return _plain(path) if path.exists() else None
    parts = sorted(path.glob("part-*"))
    if not (path / "_SUCCESS").exists():
        expect(not parts, f"{path} holds parts but no _SUCCESS")
        return None
    return b"".join(map(_plain, parts))


def _plain(file: Path) -> bytes:
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
