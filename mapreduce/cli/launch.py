"""From a command's options to a finished job."""

import gc
import sys
from collections.abc import Callable
from typing import Any

import click

from mapreduce import report
from mapreduce.cli.options import READING
from mapreduce.engine.execute import Outcome, execute
from mapreduce.engine.job import Job
from mapreduce.engine.settings import resolve
from mapreduce.inputs.sources import Source, of_format
from mapreduce.resources.sizes import format_size


def reading_options(given: dict[str, Any]) -> dict[str, Any]:
    """Take the options for reading out of `given`, and return those that were used."""
    options = {name: given.pop(name) for name in READING}
    return {name: value for name, value in options.items() if value is not None}


def source_of(inputs: tuple[str, ...], reading: dict[str, Any]) -> Source[Any]:
    name, field = reading.pop("input_format", None), reading.pop("field", None)
    return of_format(inputs, name, field, **reading)


def launch(
    job: Job,
    source: Source[Any],
    given: dict[str, Any],
    show: Callable[[Outcome], None] | None = None,
) -> None:
    """Run a job. Its records go to `show` if there is one, else to the output or stdout."""
    gc.freeze()  # what has been imported need not be searched for garbage, now or at exit
    gc.enable()
    is_quiet, stats, output = given.pop("quiet"), given.pop("stats"), given.pop("output")
    if output is None and not show:
        output = "-"
    options = resolve(given | {"progress": False if is_quiet else None}, output, stats)
    options = options._replace(keep=bool(show), is_last_act=True)
    outcome = execute(job, [source], options, report.renderer(options))
    gc.freeze()
    if show:
        show(outcome)
    if not is_quiet and sys.stderr and sys.stderr.isatty():
        click.echo(_summary(outcome.stats), err=True)


def _summary(stats: dict[str, Any]) -> str:
    size, seconds, records = stats["input_bytes"], stats["seconds"], stats["output_records"]
    distinct = stats.get("distinct", records)
    out = f"{records:,}" + (f" of {distinct:,}" if distinct > records else "")
    return (
        f"{format_size(size)} in, {out} record{'s' * (distinct != 1)} out, in {seconds:.2f} s "
        f"({format_size(size / seconds)}/s), using {format_size(stats['peak_memory'])} of memory"
    )
