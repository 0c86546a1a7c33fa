"""Runs one job again and again on one checkpoint, with kills, power cuts and changes between."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from subprocess import PIPE

from benchmarks.processes import ROOT, Job, processes_of, started
from checks.lines import random_lines
from checks.resuming import files, power
from checks.resuming.jobs import KINDS, RULES
from checks.watching import ending_of, expect, leftovers, wait_until
from mapreduce.engine.checkpoint.folder import read_entry

_SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGINT, signal.SIGTERM]
_ENVIRONMENT = {"PYTHONPATH": f"{power.STARTUP}:{ROOT}", "PYTHONDONTWRITEBYTECODE": "1"}


class ResumedTrial:
    """The seed fixes the job, its data and its changes, but not how the processes race."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random = random = Random(seed)
        self.kind, self.kills = list(KINDS)[seed % len(KINDS)], 0
        self._folder, self._checkpoint = folder, folder / "checkpoint"
        self._disk = power.Disk(self._checkpoint)
        self._extension = random.choice(list(files.INPUTS))
        self._rules = {"mapper": 5, "reducer": 0}
        self._history: list[str] = []
        for name in ("in", "fresh", "resumed"):
            (folder / name).mkdir()
        for change in (self._write_file, self._write_file, self._edit_code, self._pick_output):
            change()

    def __str__(self) -> str:
        return f"{self.kind} of {self._extension}, {', '.join(self._history)}"

    def run(self) -> str:
        """Return how the job ended, or raise `Failure`."""
        self._interrupt()
        if self.random.random() < 0.5:
            self._resume_after_power_cut()
        for _ in range(self.random.randint(1, 3)):
            self._change()
            self.random.choice([self._interrupt, self._interrupt, self._finish])()
            if self.random.random() < 0.3:
                self._cut_power()
        self._finish()
        self._repeat_after_power_cut()
        return "exact when resumed"

    def _change(self) -> None:
        changes = [self._write_file, self._remove_file, self._edit_code, self._pick_output]
        for change in self.random.sample([*changes, self._damage], self.random.randint(1, 3)):
            self._history.append(change.__name__[1:])
            change()

    def _write_file(self) -> None:
        lines = random_lines(self.random, self.random.randint(20, 200), vocabulary=150)
        file = self._folder / f"in/{self.random.randrange(5)}.{self._extension}"
        file.write_bytes(files.INPUTS[self._extension](lines))

    def _remove_file(self) -> None:
        if len(found := sorted(self._folder.glob("in/*"))) > 1:
            self.random.choice(found).unlink()

    def _edit_code(self) -> None:
        self._rules[self.random.choice(list(self._rules))] ^= 3
        (self._folder / "rules.py").write_text(RULES.format(**self._rules))

    def _pick_output(self) -> None:
        self._output = self.random.choice(files.OUTPUTS)

    def _damage(self) -> None:
        for file in sorted(self._checkpoint.glob("*/*")):
            if self.random.random() < 0.1:
                power.spoil(file, self.random)

    @contextmanager
    def _started(self, place: str, buffers: object, **settings: object) -> Iterator[Job]:
        settings |= self._output | {"output": f"{place}/{self._output['output']}"}
        settings |= {"scratch": "scratch", "overwrite": True}
        arguments = [self.kind, self._extension, json.dumps(buffers), json.dumps(settings)]
        command = [sys.executable, "-m", "checks.resuming.jobs", *arguments]
        place_and_pipes = {"cwd": self._folder, "stdout": PIPE, "stderr": PIPE}
        with started(command, env=os.environ | _ENVIRONMENT, **place_and_pipes) as job:
            yield job
            wait_until(lambda: not processes_of(job), "its processes to end", 5)

    @contextmanager
    def _resumed(self) -> Iterator[Job]:
        pick = self.random.choice
        seconds = pick([0.0002, 0.002, 0.02])
        buffers = {"working": pick([32_768, 1 << 20]), "window": pick([256, 1024]), "block": 512}
        buffers |= {"piece": 2048, "task": pick([2048, 8192]), "fan_in": pick([4, 128])}
        limits = {"workers": pick([0, 1, 2, 3]), "memory": pick(["512M", "1G"])}
        saving = {"saving": [seconds, seconds]}
        with self._started("resumed", buffers | saving, checkpoint="checkpoint", **limits) as job:
            yield job

    def _interrupt(self) -> None:
        sent = self.random.choice(_SIGNALS)
        syncs = self._disk.syncs() + int(300 ** self.random.random())
        self._history.append(sent.name)
        with self._resumed() as job:
            wait_until(lambda: job.poll() is not None or self._disk.syncs() >= syncs, "syncs")
            job.send_signal(sent)
            _, said = ending_of(job)
        expect(job.returncode in (0, -sent, 128 + sent), f"status {job.returncode}:\n{said}")
        self.kills += job.returncode != 0

    def _complete(self, job: Job, place: str) -> tuple[object, int]:
        """Return a run's counters and rows, and how many tasks it reused."""
        counters, said = ending_of(job)
        expect(job.returncode == 0, f"the {place} run failed:\n{said}")
        rows = files.rows_of(self._folder / place / str(self._output["output"]))
        counts = re.findall(r"reused ([\d,]+) task", said)
        return (counters, rows), sum(int(count.replace(",", "")) for count in counts)

    def _finish(self) -> int:
        with self._started("fresh", None, workers=0) as job:
            self._fresh, _ = self._complete(job, "fresh")
        return self._finish_as_before()

    def _finish_as_before(self) -> int:
        self._history.append(f"run to {self._output['output']}")
        with self._resumed() as job:
            found, reused = self._complete(job, "resumed")
        expect(found == self._fresh, "the result is not a fresh run's")
        left = leftovers(self._folder / "scratch", self._checkpoint)
        expect(not left, f"it left {left}")
        return reused

    def _cut_power(self) -> set[Path]:
        self._history.append("power cut")
        return self._disk.cut_power(self.random)

    def _resume_after_power_cut(self) -> None:
        """After a single run no entries overlap, so each synced map task must be reused."""
        safe = self._cut_power()
        entries = [read_entry(str(file)) for file in safe if file.is_file() and "-" in file.name]
        synced = sum(any(span.unit for span in entry.spans) for entry in entries)
        reused = self._finish()
        expect(reused >= synced, f"{synced} map tasks were synced, but {reused} reused")

    def _repeat_after_power_cut(self) -> None:
        """A job that has ended has synced all that it needs, so it saves nothing more."""
        before = set(self._checkpoint.glob("*/*"))
        self._cut_power()
        reused = self._finish_as_before()
        again = set(self._checkpoint.glob("*/*")) - before
        expect(reused and not again, f"a finished job saved {len(again)} files again")
