"""From a command's options to a finished job."""

import sys
from typing import Any

import click

from mapreduce.cli.options import READING
from mapreduce.engine.execute import Outcome, execute
from mapreduce.engine.job import Job
from mapreduce.engine.settings import resolve
from mapreduce.inputs.sources import Source, of_format
from mapreduce.sizes import format_size


def reading_options(given: dict[str, Any]) -> dict[str, Any]:
    """Take the options for reading out of `given`, and return those that were used."""
    options = {name: given.pop(name) for name in READING}
    return {name: value for name, value in options.items() if value is not None}


def source_of(inputs: tuple[str, ...], reading: dict[str, Any]) -> Source[Any]:
    name, field = reading.pop("input_format", None), reading.pop("field", None)
    return of_format(inputs, name, field, **reading)


def launch(job: Job, source: Source[Any], given: dict[str, Any], keep: bool = False) -> Outcome:
    """Run a job. Its records go to the output or to stdout, unless the caller will `keep` them."""
    is_quiet, stats, output = given.pop("quiet"), given.pop("stats"), given.pop("output")
    if output is None and not keep:
        output = "-"
    options = resolve(given | {"progress": False if is_quiet else None}, output)
    options = options._replace(stats=stats, keeps_records=keep, is_last_act=True)
    outcome = execute(job, [source], options)
    if not is_quiet and sys.stderr.isatty():
        click.echo(_summary(outcome.stats), err=True)
    return outcome


def _summary(stats: dict[str, Any]) -> str:
    size, seconds = stats["input_bytes"], stats["seconds"]
    return (
        f"{format_size(size)} in, {stats['output_records']:,} records out, in {seconds:.2f} s "
        f"({format_size(size / seconds)}/s), using {format_size(stats['peak_memory'])} of memory"
    )
