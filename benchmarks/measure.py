"""One run of one contender, timed and watched from outside."""

import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import shell
from benchmarks.model import OUTPUT, Contender, Role, Row, Score

_LEAST_INTERVAL = 0.05
_SAMPLING_SHARE = 0.02  # Of one core. Reading PSS walks the page tables, so it is not free.
_ERROR_TAIL = 500


class _Watcher(threading.Thread):
    """Samples the memory of every descendant of this process, and enforces the timeout."""

    def __init__(self, group: int, timeout: float) -> None:
        super().__init__()
        self.peak_memory = 0
        self.timed_out = False
        self._group = group
        self._deadline = time.monotonic() + timeout
        self._done = threading.Event()

    def run(self) -> None:
        interval = _LEAST_INTERVAL
        while not self._done.wait(interval):
            began = time.thread_time()
            processes = psutil.Process().children(recursive=True)
            self.peak_memory = max(self.peak_memory, summed_memory(processes))
            interval = max(_LEAST_INTERVAL, (time.thread_time() - began) / _SAMPLING_SHARE)
            if time.monotonic() > self._deadline:
                self.timed_out = True
                self._kill()

    def finish(self) -> None:
        """Stop sampling, and end stragglers, which would slow the next contender."""
        self._done.set()
        self.join()
        self._kill()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._group, signal.SIGKILL)


def measure(row: Row, contender: Contender, cache: Path, score: Score) -> None:
    """Run the contender once in a fresh folder, and add the outcome to its score."""
    with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as name:
        folder = Path(name)
        for dataset in row.inputs:
            (folder / dataset).symlink_to(cache / dataset)
        status, seconds, watcher = _execute(contender.command, folder, row.timeout)
        score.peak_memory = max(score.peak_memory, watcher.peak_memory)
        if watcher.timed_out:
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


def _execute(command: str, folder: Path, timeout: float) -> tuple[int, float, _Watcher]:
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        began = time.perf_counter()
        process = shell.start(command, folder, stdout.fileno(), stderr.fileno())
    watcher = _Watcher(process.pid, timeout)
    watcher.start()
    try:
        return process.wait(), time.perf_counter() - began, watcher
    finally:
        watcher.finish()


def summed_memory(processes: list[psutil.Process]) -> int:
    """Return the memory that `--memory` bounds."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):  # It may have ended since it was listed.
            if sys.platform == "linux":
                total += process.memory_full_info().pss
            else:
                total += process.memory_info().rss
    return total
