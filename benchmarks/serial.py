"""The share of a job's time that only one process works in: `python -m benchmarks.serial`."""

import subprocess
import sys
import tempfile
import time
from itertools import accumulate, pairwise
from pathlib import Path
from statistics import median

import click

from benchmarks.datasets import CACHE, prepare

# The job's own process. Its workers log when each task ran, by the whole machine's clock.
_PROGRAM = """
import sys, time
import mapreduce as mr
from benchmarks.engines.jobs import JOBS
from benchmarks.engines.product import run
from mapreduce.engine import setup

class TimedRunner(setup.TaskRunner):
    def __call__(self, *arguments):
        began = time.monotonic()
        result = super().__call__(*arguments)
        with open(log, "a") as file:
            file.write(f"{began} {time.monotonic()}\\n")
        return result

setup.TaskRunner = TimedRunner
job, log, output, *inputs = sys.argv[1:]
run(JOBS[job], [inputs], output) if job in JOBS else mr.wordcount(inputs, output=output)
"""
_WORK = {
    "Word count: Linux sources": ("words", ["linux.txt"]),
    "Word count: 30 million distinct ids": ("words", ["unique.txt"]),
    "Word count: English, repeated to 1 GB": ("words", ["english.txt"]),
    "Python total sort, 256 MB four times": ("sort", ["records.txt"] * 4),
    "Python group-by, 100 MB ten times": ("group", ["events.tsv"] * 10),
}


@click.command(help=__doc__)
@click.option("--runs", type=click.IntRange(1), default=3)
@click.option("--data", type=click.Path(resolve_path=True, path_type=Path), default=CACHE)
def main(runs: int, data: Path) -> None:
    data.mkdir(parents=True, exist_ok=True)
    click.echo("| Work | Time | No task | One task |\n| --- | --- | --- | --- |")
    for title, (job, names) in _WORK.items():
        inputs = [prepare(name, data) for name in names]
        figures = zip(*(_measure(job, inputs, data) for _ in range(runs)), strict=True)
        seconds, none, one = map(median, figures)
        click.echo(f"| {title} | {seconds:.1f} s | {none:.1%} | {one:.1%} |")


def _measure(job: str, inputs: list[Path], folder: Path) -> tuple[float, float, float]:
    """Return the seconds, and the shares of them in which no task and just one task ran."""
    with tempfile.TemporaryDirectory(dir=folder) as place:
        log = Path(place, "log")
        command = [sys.executable, "-c", _PROGRAM, job, *map(str, [log, f"{place}/out", *inputs])]
        began = time.monotonic()
        subprocess.run(command, check=True)
        seconds = time.monotonic() - began
        moments = list(map(float, log.read_text().split()))
    changes = sorted([(at, 1) for at in moments[::2]] + [(at, -1) for at in moments[1::2]])
    running = accumulate(change for _, change in changes)
    spans = [(end - start, next(running)) for (start, _), (end, _) in pairwise(changes)]
    busy = sum(span for span, tasks in spans if tasks)
    alone = sum(span for span, tasks in spans if tasks == 1)
    return seconds, 1 - busy / seconds, alone / seconds


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.serial")
