"""The command line: `python -m data_gen KIND --size 1G`."""

import signal
from typing import Any, BinaryIO

import click

from data_gen import text
from data_gen.graph import graph
from data_gen.recipe import Recipe
from data_gen.records import RECORDS, within
from data_gen.spelling import SCRIPTS
from data_gen.tally import Tally
from data_gen.words import LANGUAGES, Language
from mapreduce.sizes import parse_size

_KINDS = {**LANGUAGES, **RECORDS, "graph": graph}
_NEW_FILE = click.File("wb", lazy=False)  # Made even if nothing is written to it.
_EPILOG = "\b\nKinds:\n" + "\n".join(f"  {name:10}{kind.__doc__}" for name, kind in _KINDS.items())


@click.command(epilog=_EPILOG, context_settings={"show_default": True})
@click.argument("kind", type=click.Choice(list(_KINDS)), metavar="KIND")
@click.option("--size", type=parse_size, required=True, metavar="SIZE", help="Such as 500K or 1G.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed, the same bytes.")
@click.option("-o", "--output", type=_NEW_FILE, default="-", help="The file to write.")
@click.option("--expected", type=_NEW_FILE, help="Also write the exact word counts here.")
@click.option(
    "--vocabulary",
    type=click.IntRange(1, 10**9),
    default=100_000,
    help="How many words, users or pages there are to draw from.",
)
@click.option(
    "--skew",
    type=click.FloatRange(0, 10),
    default=1.0,
    help="The Zipf exponent of those draws; 0 is uniform.",
)
@click.option("--script", type=click.Choice(list(SCRIPTS)), default="latin", help="The alphabet.")
def main(kind: str, output: BinaryIO, expected: BinaryIO | None, **options: Any) -> None:
    """Write reproducible data of one KIND, to stdout or a file."""
    recipe = Recipe(**options)
    if kind in LANGUAGES:
        _write_text(LANGUAGES[kind](recipe), recipe, output, expected)
    elif expected is not None:
        raise click.UsageError(f"--expected is for the word kinds: {', '.join(LANGUAGES)}")
    elif kind in RECORDS:
        output.writelines(within(recipe.size, RECORDS[kind](recipe)))
    else:
        output.writelines(graph(recipe))


def _write_text(
    language: Language, recipe: Recipe, output: BinaryIO, expected: BinaryIO | None
) -> None:
    tally = Tally(language)
    for block in text.blocks(language, recipe):
        output.write(block.text.data)
        if expected is not None:
            tally.add(block.words)
    if expected is not None:
        tally.write(expected)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly, as it does `cat`.
    main(prog_name="python -m data_gen")
