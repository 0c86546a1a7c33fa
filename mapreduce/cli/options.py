"""The options that every command takes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from mapreduce.inputs import INPUT_FORMATS
from mapreduce.outputs import FORMATS

PATH = click.Path(readable=False)  # completes as a path; the engine checks it, and knows URLs


class Command(click.Command):
    """Refuses an option's second value, where click would silently drop the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            is_single = isinstance(option, click.Option) and not (option.is_flag or option.multiple)
            if is_single and given.count(option) > 1 and not ctx.resilient_parsing:
                raise click.UsageError(f"{option.opts[-1]} takes one value; give it once.", ctx)
        return super().parse_args(ctx, args)


def integer(least: int) -> Callable[[str], int]:
    """Return the type of a number. `click.IntRange` would clutter the help with `[x>=0]`."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if int(text) >= least:
                return int(text)
        raise click.BadParameter(f"{text!r} is not a whole number from {least} up.")

    return parse


def _names(text: str) -> list[str]:
    return text.split(",")


_INPUT = [
    click.option(
        "--input-format",
        type=click.Choice(INPUT_FORMATS),
        help="How to read the input. Default: text; with --field, by extension.",
    ),
    click.option("--field", metavar="NAME", help="Read one column, or a field such as user.name."),
    click.option("--delimiter", metavar="CHAR", help="A table's separator. Default: its header's."),
    click.option(
        "--quoting",
        type=click.Choice(["double", "backslash", "none", "escapes"]),
        help="How a table's fields hold quotes and separators. Default: double.",
    ),
    click.option(
        "--names",
        type=_names,
        metavar="A,B",
        help="The columns of a table that has no header.",
    ),
    click.option(
        "--skip-rows", type=integer(0), metavar="N", help="Drop each file's first N lines."
    ),
    click.option("--encoding", metavar="NAME", help="The input's encoding. Default: UTF-8."),
    click.option(
        "--errors",
        type=click.Choice(["strict", "replace"]),
        help="Fail at undecodable bytes (the default), or replace them.",
    ),
    click.option("--skip-bad", type=integer(0), metavar="N", help="Let N malformed records pass."),
]
_OUTPUT = [
    click.option(
        "-o",
        "--output",
        type=PATH,
        help="A file, or FOLDER/ for parts. Its extension picks the format and the compression. "
        "Default: stdout.",
    ),
    click.option("--format", type=click.Choice(FORMATS), help="The output's format."),
    click.option("--header", type=_names, metavar="A,B", help="Names for the records' fields."),
    click.option(
        "--partition-by", type=_names, metavar="A,B", help="Fields that name subfolders: lang=en/."
    ),
    click.option("--part-size", metavar="SIZE", help="Of each part, before compression."),
    click.option("--overwrite", is_flag=True, help="Replace an earlier output in the folder."),
]
_SETTINGS = [
    click.option(
        "-j",
        "--workers",
        type=integer(0),
        metavar="N",
        help="Worker processes; 0 for a debugger. Default: one for each CPU.",
    ),
    click.option(
        "-m",
        "--memory",
        metavar="SIZE",
        help="For the whole job, such as 512M. Default: half of what is available.",
    ),
    click.option("--scratch", type=PATH, metavar="DIR", help="Where intermediate files go."),
    click.option(
        "--checkpoint", type=PATH, metavar="DIR", help="Keep finished tasks, and reuse them."
    ),
    click.option("--cluster", metavar="ADDRESS", help="Run on a Dask scheduler's workers."),
    click.option("--seed", type=integer(0), metavar="N", help="For mr.random(). Default: 0."),
    click.option("--progress", is_flag=True, help="Show progress in a log too, as plain lines."),
    click.option(
        "--skip-errors", type=integer(0), metavar="N", help="Let N records make a mapper raise."
    ),
    click.option("--rejects", type=PATH, metavar="FILE.jsonl", help="Write the skipped records."),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary."),
    click.option("--stats", type=PATH, metavar="FILE.json", help="Write the job's figures."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a page about the job."),
]
READING = (
    *("input_format", "field", "encoding", "errors", "skip_bad"),
    *("delimiter", "quoting", "names", "skip_rows"),
)

ABOUT_INPUTS = (
    "An INPUT is a file, a folder, a quoted glob, a URL, or - for stdin. "
    "Files that end in .gz, .bz2, .xz or .zst are decompressed."
)
inputs = click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")


def common[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_INPUT + _OUTPUT + _SETTINGS):
        command = option(command)
    return command
