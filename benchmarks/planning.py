"""What a very large job costs its driver: `python -m benchmarks.planning`.

The job is a real word count at a small scale. Its tasks are as many as those of terabytes, but of
a few KiB each, so the driver sizes, schedules, samples and keeps metrics as it would there.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import click

import mapreduce as mr
from benchmarks.cluster import running_cluster
from mapreduce.engine import sizing
from mapreduce.resources import budget
from mapreduce.resources.sizes import KIB, format_size

_WORD_BYTES = 8
_TASK_BYTES = 2 * KIB
_BLOCK_BYTES = 512  # small, so that the runs' indexes are long, as those of large runs are


@click.command(context_settings={"show_default": True})
@click.option("--tasks", type=click.IntRange(1), default=10_000, help="Map tasks.")
@click.option("--partitions", type=click.IntRange(1), default=1_000)
@click.option("--cluster", is_flag=True, help="Run the tasks on a Dask cluster on this machine.")
def main(tasks: int, partitions: int, cluster: bool) -> None:
    """Print the driver's CPU time and peak memory for a job of very many tasks."""
    with tempfile.TemporaryDirectory() as folder, running_cluster() if cluster else nullcontext():
        text = Path(folder, "text")
        _write_words(text, tasks)
        # A process of its own, so that only the driver is measured.
        address = os.environ["CLUSTER"] if cluster else None
        call = f"drive({str(text)!r}, {partitions}, {address!r})"
        code = f"from benchmarks.planning import drive; {call}"
        sys.exit(subprocess.run([sys.executable, "-c", code]).returncode)


def _write_words(path: Path, tasks: int) -> None:
    rng = random.Random(0)
    with path.open("w") as file:
        for _ in range(tasks * _TASK_BYTES // _WORD_BYTES):
            file.write(f"{rng.getrandbits(28):07x}\n")


def drive(text: str, partitions: int, cluster: str | None) -> None:
    divide, closed = budget.divide, sizing.closed_splits  # as a Python job's input is split
    sizes = {"task": _TASK_BYTES, "block": _BLOCK_BYTES, "in_process": 0}
    with (
        mock.patch.object(budget, "divide", lambda *given: divide(*given)._replace(**sizes)),
        mock.patch.object(sizing, "range_count", lambda *_: partitions),
        mock.patch.multiple(sizing, open_splits=closed, even_splits=closed),
        mr.wordcount(text, order="key", scratch=Path(text).parent, cluster=cluster) as result,
    ):
        stats = result.stats
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    click.echo(
        f"{stats['map_tasks']:,} map tasks and {stats['reduce_tasks']:,} partitions "
        f"in {stats['seconds']:.1f} s; the driver took {time.process_time():.1f} s of CPU "
        f"and {format_size(peak * (1 if sys.platform == 'darwin' else KIB))} of memory"
    )


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.planning")
