"""One run of one contender, timed and watched from outside."""

import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import psutil

from benchmarks import processes, shell
from benchmarks.model import OUTPUT, Contender, Role, Row, Score

# Every descendant of this process counts, since a contender may run its tasks on our cluster.
_SAMPLING = processes.Sampling(
    lambda _: psutil.Process().children(recursive=True), least_interval=0.05, share=0.02
)
_ERROR_TAIL = 500
_PRODUCT_TIMEOUT = 60


def measure(row: Row, contender: Contender, cache: Path, score: Score) -> None:
    """Run the contender once in a fresh folder, and add the outcome to its score."""
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as name:
        folder = Path(name)
        for dataset in row.inputs:
            (folder / dataset).symlink_to(cache / dataset)
        timeout = row.peer_timeout if contender.role is Role.PEER else _PRODUCT_TIMEOUT
        cpu_before = _cpu_seconds()
        status, seconds, memory = _execute(contender.command, folder, timeout)
        score.cpu_times.append(_cpu_seconds() - cpu_before)
        score.peak_memory = max(score.peak_memory, memory)
        if status is None:
            score.timed_out = True
            score.times.append(timeout)
        elif status != 0:
            score.failed = True
            print((folder / "stderr").read_text(errors="replace")[-_ERROR_TAIL:], file=sys.stderr)
        else:
            score.times.append(seconds)
            score.digests.append(row.digest(folder / OUTPUT))


def _cpu_seconds() -> float:
    """Return the CPU time of the whole machine, less that of this process.

    The system's total for children leaves out any that nobody waits for, such as a fork server.
    """
    machine = psutil.cpu_times()
    return machine.user + machine.nice + machine.system - time.process_time()


def _execute(command: str, folder: Path, timeout: float) -> processes.Usage:
    with (folder / "stderr").open("wb") as stderr:
        streams = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": stderr}
        return processes.measure(
            [*shell.BASH, command],
            _SAMPLING,
            timeout,
            cwd=folder,
            env=shell.environment(),
            **streams,
        )
