"""From a command's options to a finished job."""

import gc
from collections.abc import Callable
from typing import Any

import click

from mapreduce import report
from mapreduce.cli.options import READING
from mapreduce.engine.execute import Outcome, execute
from mapreduce.engine.job import Job
from mapreduce.engine.progress import is_terminal
from mapreduce.engine.settings import resolve
from mapreduce.errors import UsageError
from mapreduce.inputs.sources import Source, of_format
lazy from mapreduce.engine.summary import summary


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
    if is_quiet and given["progress"]:
        raise UsageError("--progress and --quiet contradict each other; give one of them")
    progress = False if is_quiet else given["progress"] or None
    options = resolve(given | {"progress": progress}, output, stats)
    options = options._replace(keep=bool(show), is_last_act=True)
    outcome = execute(job, [source], options, report.renderer(options))
    gc.freeze()
    if show:
        show(outcome)
    if not is_quiet and is_terminal():
        click.echo(summary(outcome.stats), err=True)
