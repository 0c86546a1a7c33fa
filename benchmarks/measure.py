"""One run of one contender, timed and watched from outside."""

import sys
import tempfile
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


def measure(row: Row, contender: Contender, cache: Path, score: Score) -> None:
    """Run the contender once in a fresh folder, and add the outcome to its score."""
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as name:
        folder = Path(name)
        for dataset in row.inputs:
            (folder / dataset).symlink_to(cache / dataset)
        status, seconds, memory = _execute(contender.command, folder, row.timeout)
        score.peak_memory = max(score.peak_memory, memory)
        if status is None:
            score.timed_out = True
            score.times.append(row.timeout)
        elif status != 0:
            score.failed = True
            print((folder / "stderr").read_text(errors="replace")[-_ERROR_TAIL:], file=sys.stderr)
        else:
            score.times.append(
                float((folder / "stdout").read_text()) if row.self_timed else seconds
            )
            if contender.role not in (Role.YARDSTICK, Role.LIMIT):
                score.digests.append(row.digest(folder / OUTPUT))


def _execute(command: str, folder: Path, timeout: float) -> processes.Usage:
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        streams = {"stdin": DEVNULL, "stdout": stdout, "stderr": stderr}
        return processes.measure(
            [*shell.BASH, command],
            _SAMPLING,
            timeout,
            cwd=folder,
            env=shell.environment(),
            **streams,
        )
