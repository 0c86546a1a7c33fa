"""The commands. Each imports its job when it runs, so that the others cost no start-up time."""

import sys
from typing import Any, NoReturn

import click

from mapreduce import __version__
from mapreduce.cli import options
from mapreduce.errors import Error, OutputClosed, UsageError, printable
lazy from mapreduce.cli import view
lazy from mapreduce.cli.job_file import load, source_for
lazy from mapreduce.cli.launch import launch, reading_options, source_of
lazy from mapreduce.jobs.run import python_job
lazy from mapreduce.jobs.streaming.job import Streaming
lazy from mapreduce.jobs.wordcount.job import WordCount
lazy from mapreduce.jobs.wordcount.pruned_job import PrunedWordCount

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="mr")
def mr() -> None:
    """MapReduce on all cores, in bounded memory.

    \b
    Example:
      mr wordcount books/ --lower --top 20
    Shell completion (in zsh, use zsh_source):
      eval "$(_MR_COMPLETE=bash_source mr)"
    """


@mr.command(cls=options.Command, epilog=options.ABOUT_INPUTS)
@options.inputs
@click.option("--top", type=options.integer(0), metavar="N", help="Keep the N most frequent.")
@click.option(
    "--min-count", type=options.integer(0), default=1, metavar="N", help="Drop what is rarer."
)
@click.option(
    "--order",
    type=click.Choice(["count", "key"]),
    default="count",
    help="By count, descending (the default), or by word.",
)
@click.option("--lower", is_flag=True, help="Make the text lower case first.")
@click.option("--no-normalize", is_flag=True, help="Keep Unicode spellings of a word apart.")
@click.option("--pattern", metavar="REGEX", help="The words are this pattern's matches.")
@click.option(
    "--ngrams", type=options.integer(1), default=1, metavar="N", help="Count runs of N words."
)
@click.option("--stopwords", type=options.PATH, metavar="FILE", help="Words to leave out.")
@click.option("--lines", is_flag=True, help="Count whole lines.")
@options.common
def wordcount(inputs: tuple[str, ...], no_normalize: bool, **given: Any) -> None:
    """Count words, and list them with their counts.

    \b
    Examples:
      mr wordcount big.txt -o counts.tsv
      mr wordcount 'shards/*.jsonl.zst' --field text --ngrams 2 --top 100
    Without punctuation, in any script:
      mr wordcount book.txt --lower --pattern '[\\p{L}\\p{M}\\p{N}]+'
    """
    source = source_of(inputs, reading_options(given))
    names = ("top", "min_count", "order", "lower", "pattern", "ngrams", "stopwords", "lines")
    counting = {name: given.pop(name) for name in names}
    counting["normalize"] = not no_normalize
    shaping = given["output"], given["format"], given["header"], counting["top"]
    is_watched = sys.stdout and sys.stdout.isatty()
    if not is_watched or any(one is not None for one in shaping):
        needs_all = any(given[name] for name in ("stats", "report", "checkpoint"))
        job = PrunedWordCount if counting["top"] and not needs_all else WordCount
        launch(job(**counting), source, given)
        return
    if counting["order"] == "count":
        counting["top"] = view.ROWS
    launch(WordCount(**counting), source, given, view.show)


@mr.command(cls=options.Command, epilog=options.ABOUT_INPUTS)
@click.argument("job_file", type=options.PATH, metavar="JOB.py")
@options.inputs
@options.common
def run(job_file: str, inputs: tuple[str, ...], **given: Any) -> None:
    """Run the Python functions in JOB.py.

    The file may define mapper, reducer, combiner, sort_values, setup and reader.

    \b
    Example, for `mr run lengths.py big.txt`:
      def mapper(line):
          yield len(line), 1
      combiner = sum
    """
    if inputs[-1].endswith(".py") and not job_file.endswith(".py"):
        raise UsageError(f"the job comes before its inputs, and {job_file} is no .py file")
    names = load(job_file)
    steps = (names.get(name) for name in ("reducer", "combiner", "sort_values"))
    job = python_job([names.get("mapper")], *steps)
    job.also_reads = [job_file]
    source = source_for(names.get("reader"), inputs, reading_options(given))
    launch(job, source, given | {"setup": names.get("setup")})


@mr.command(cls=options.Command, epilog=options.ABOUT_INPUTS)
@options.inputs
@click.option("--mapper", metavar="CMD", help="Turns lines into key<TAB>value. Default: cat.")
@click.option("--combiner", metavar="CMD", help="Shrinks a mapper's sorted output.")
@click.option("--reducer", metavar="CMD", help="Reads the lines sorted by key.")
@click.option("--reducers", type=options.integer(0), metavar="N", help="How many run. Default: 1.")
@click.option(
    "--key-fields",
    type=options.integer(1),
    default=1,
    metavar="N",
    help="Sort on the first N fields. Default: 1.",
)
@click.option(
    "--group-fields",
    type=options.integer(1),
    metavar="N",
    help="Lines that share N fields reach one reducer. Default: the whole key.",
)
@options.common
def stream(inputs: tuple[str, ...], **given: Any) -> None:
    """Run commands as mapper and reducer, as Hadoop Streaming does.

    \b
    Example:
      mr stream big.txt --mapper 'cut -c1' --reducer 'uniq -c' --reducers 4
    """
    names = ("mapper", "combiner", "reducer", "reducers", "key_fields", "group_fields")
    decodes = (given["encoding"], given["errors"]) != (None, None)
    job = Streaming(**{name: given.pop(name) for name in names}, decodes=decodes)
    launch(job, source_of(inputs, reading_options(given)), given)


def main() -> NoReturn:
    try:
        status = mr.main(prog_name="mr", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort, KeyboardInterrupt:
        status = _INTERRUPTED
    except OutputClosed:
        status = 0
    except Error as error:
        click.echo(f"mr: {printable(str(error))}", err=True)
        status = 2 if isinstance(error, UsageError) else 1
    sys.exit(status)
