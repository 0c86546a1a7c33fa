"""The command line: `python -m data_gen KIND --size 1G`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click

from data_gen import text
from data_gen.counts import WordCounts
from data_gen.graph import graph
from data_gen.recipe import Recipe
from data_gen.records import RECORDS, within
from data_gen.spelling import SCRIPTS
from data_gen.words import LANGUAGES, Language
from mapreduce.resources.sizes import parse_size

_KINDS = {**LANGUAGES, **RECORDS, "graph": graph}
_NEW_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True)
_EPILOG = "\b\nKinds:\n" + "\n".join(f"  {name:11}{kind.__doc__}" for name, kind in _KINDS.items())


@click.command(
    epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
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
def main(kind: str, output: str, expected: str | None, **options: Any) -> None:
    """Write reproducible data of one KIND, to stdout or a file.

    \b
    Example:
      python -m data_gen zipf --size 1G -o big.txt --expected counts.tsv
    """
    if expected and kind not in LANGUAGES:
        raise click.UsageError(f"--expected is for the word kinds: {', '.join(LANGUAGES)}")
    if expected and os.path.realpath(expected) == os.path.realpath(output):
        raise click.UsageError("--expected needs a file of its own, apart from the output")
    recipe = Recipe(**options)
    if expected:
        _write_counted(LANGUAGES[kind](recipe), recipe, output, expected)
        return
    with _writing(output) as file:
        file.writelines(_chunks(kind, recipe))


def _chunks(kind: str, recipe: Recipe) -> Iterator[bytes | memoryview]:
    if kind in LANGUAGES:
        return (block.text.data for block in text.blocks(LANGUAGES[kind](recipe), recipe))
    if kind in RECORDS:
        return within(recipe.size, RECORDS[kind](recipe))
    return graph(recipe)


def _write_counted(language: Language, recipe: Recipe, output: str, expected: str) -> None:
    drawn = WordCounts(language)
    with _writing(expected) as counts:  # First, so that a bad path fails before the long part.
        with _writing(output) as file:
            for block in text.blocks(language, recipe):
                file.write(block.text.data)
                drawn.add(block.words)
        drawn.write(counts)


@contextmanager
def _writing(path: str) -> Iterator[IO[Any]]:
    try:
        with click.open_file(path, "wb") as file:
            yield file
            file.flush()  # Stdout is not closed.
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends it quietly, as it does `cat`.
    main(prog_name="python -m data_gen")
