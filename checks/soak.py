"""Runs seeded jobs of every kind while killing their workers and drivers.

Every other job has a checkpoint, and is resumed after kills, power cuts, and changes to its code,
input, output and limits.
"""

import gzip
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from subprocess import PIPE, Popen

import click
import psutil

import mapreduce as mr
from benchmarks.processes import ROOT, Job, processes_of, started
from checks.lines import random_lines
from checks.resuming.trial import ResumedTrial
from checks.soak_jobs import KINDS
from checks.watching import Failure, ending_of, expect, leftovers, read_output, wait_until

_PREVIOUS = b"the previous output\n"
_DRIVER_SIGNALS = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM] + [None] * 12
# How long each kind last took from its first file on, so that kills land all over the next one.
_lifetimes = dict.fromkeys(KINDS, 0.1)


class Trial:
    """One job. The seed fixes its kind, data and kills, but not how the processes race."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random = random = Random(seed)
        self.kind = list(KINDS)[seed % len(KINDS)]
        self.folder, self.scratch = folder, folder / "scratch"
        self.output = folder / f"out{random.choice(['', '.gz'])}"
        self.is_folder = random.choice([False, True])
        self.lines = random_lines(random, random.randint(200, 1000), vocabulary=3000)
        (folder / "in").write_text("".join(f"{line}\n" for line in self.lines), "utf-8")
        self.previous = random.choice([None, _PREVIOUS])
        if self.previous:
            self._write_previous()
        self.signal = random.choice(_DRIVER_SIGNALS)
        self.kills = 0

    def __str__(self) -> str:
        return self.kind

    def _write_previous(self) -> None:
        file = self.output
        if self.is_folder:
            self.output.mkdir()
            (self.output / "_SUCCESS").touch()
            file = self.output / f"part-99999{self.output.suffix}"
        file.write_bytes(gzip.compress(_PREVIOUS) if file.suffix else _PREVIOUS)

    def run(self) -> str:
        """Return how the job ended, or raise `Failure`."""
        random, file = self.random, self.folder / "in"
        output = f"{self.output}{'/' * self.is_folder}"
        arguments = [random.choice([file, "-"]), output, self.scratch, random.randint(1, 3)]
        command = [sys.executable, "-m", "checks.soak_jobs", self.kind, *arguments]
        with (
            Popen(["cat", file], stdout=PIPE) as cat,
            started(command, stdin=cat.stdout, stderr=PIPE, cwd=ROOT) as job,
        ):
            said = self._harass(job)
            wait_until(lambda: not processes_of(job), "its processes to end", 2)
        return self._judge(job.returncode, said)

    def _harass(self, job: Job) -> str:
        random, driver = self.random, psutil.Process(job.pid)
        moments = sorted(
            random.uniform(0, _lifetimes[self.kind]) for _ in range(random.randint(1, 4))
        )
        wait_until(lambda: job.poll() is not None or self._has_begun(), "a scratch file")
        began = time.monotonic()
        for moment in moments:
            time.sleep(max(began + moment - time.monotonic(), 0))
            with suppress(psutil.NoSuchProcess, IndexError):
                random.choice(driver.children()).kill()
                self.kills += 1
        if self.signal:
            job.send_signal(self.signal)
        _, said = ending_of(job)
        if job.returncode == 0:  # without the time that went into new workers
            _lifetimes[self.kind] = (time.monotonic() - began) / (1 + self.kills / 4)
        return said

    def _has_begun(self) -> bool:
        with suppress(FileNotFoundError):
            return any(self.scratch.glob("*/*/[!l]*"))
        return True

    def _judge(self, status: int, said: str) -> str:
        rows = KINDS[self.kind].answer(self.lines)
        answer = "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
        found = read_output(self.output)
        allowed: list[bytes | None]
        if status == 0:
            ending, allowed = "exact", [answer]
        elif self.signal:  # which may have come after the commit
            ending, allowed = f"ended by {self.signal.name}", [self.previous, answer]
        else:
            expect(self.kills >= 3 and "3 workers died" in said, f"it failed:\n{said}")
            ending, allowed = "gave up after three deaths", [self.previous]
        expect(found in allowed, f"wrong output with status {status}")
        # Outside a job, a Python program that holds a Result does not catch SIGTERM.
        may_litter = found == answer or self.kind == "supersteps"
        if self.signal == signal.SIGKILL or (self.signal and may_litter):
            mr.run(mr.items([]), workers=0, scratch=self.scratch).close()
        expect(not leftovers(self.folder), f"it left {leftovers(self.folder)}")
        return ending


def _try(seed: int) -> tuple[str, int]:
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        trial = (ResumedTrial if seed % 2 else Trial)(seed // 2, Path(folder).resolve())
        try:
            return trial.run(), trial.kills
        except Failure as failure:
            click.echo(f"seed {seed} ({trial}): {failure}", err=True)
            return "FAILED", trial.kills


@click.command(help=__doc__)
@click.option("--jobs", type=click.IntRange(1), default=500, help="How many jobs to run.")
@click.option("--seed", default=0, help="The first job's seed; the others count up from it.")
@click.option("--parallel", type=click.IntRange(1), default=2, help="How many run at once.")
def main(jobs: int, seed: int, parallel: int) -> None:
    with ThreadPoolExecutor(parallel) as pool:
        results = list(pool.map(_try, range(seed, seed + jobs)))
    endings = Counter(ending for ending, _ in results)
    click.echo(f"{jobs} jobs, {sum(kills for _, kills in results)} processes killed")
    for ending, count in endings.most_common():
        click.echo(f"{count:6} {ending}")
    sys.exit("FAILED" in endings)
