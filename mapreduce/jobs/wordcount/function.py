"""`mr.wordcount`, as Python programs call it."""

from collections.abc import Iterable
from typing import Any, Literal, Unpack

from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.errors import UsageError
from mapreduce.inputs import sources
from mapreduce.inputs.sources import Errors, Paths, Source
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.wordcount.job import WordCount


def wordcount(
    source: Source[Any] | Paths,
    *,
    top: int | None = None,
    min_count: int = 1,
    order: Literal["count", "key"] = "count",
    lower: bool = False,
    normalize: bool = True,
    pattern: str | None = None,
    ngrams: int = 1,
    stopwords: PathName | Iterable[str] | None = None,
    lines: bool = False,
    input_format: str | None = None,
    field: str | None = None,
    encoding: str | None = None,
    errors: Errors = "strict",
    skip_rows: int | None = None,
    skip_bad: int = 0,
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result[tuple[str, int]]:
    """Return `(word, count)` for each word. Words are separated by white space.

    The options from `input_format` to `skip_bad` say how to read paths; a source has its own.

    Args:
        source: Paths, or a source such as `mr.jsonl(...)`.
        top: Keep only this many of the commonest words.
        min_count: Drop the words that are rarer than this.
        order: `"count"` puts the commonest first, ties by word. `"key"` sorts by word.
        lower: Make the text lower case first.
        normalize: Count Unicode's equivalent encodings of a word as one (NFC).
        pattern: A regular expression whose matches are the words.
        ngrams: Count sequences of this many words within a line.
        stopwords: A file or a collection of words to leave out.
        lines: Count lines instead of words.
        input_format: `"text"`, `"files"`, `"jsonl"`, `"csv"` or `"parquet"`.
        field: The column or JSON field that holds the text.
        encoding: The input's encoding, UTF-8 by default.
        errors: `"strict"` fails at undecodable bytes, and `"replace"` replaces them.
        skip_rows: Drop this many lines at the start of each file.
        skip_bad: Let this many malformed records pass.
        output: A file to write, a folder if it ends in `/`, or `"-"` for stdout.
        **settings: See `Settings`.

    >>> from pathlib import Path
    >>> import mapreduce as mr
    >>> _ = Path("play.txt").write_text("To be or not to be")
    >>> list(mr.wordcount("play.txt", lower=True, top=3))
    [('be', 2), ('to', 2), ('not', 1)]
    """
    reading = {"encoding": encoding, "errors": errors, "skip_rows": skip_rows, "skip_bad": skip_bad}
    if not isinstance(source, Source):
        source = sources.of_format(source, input_format, field, **reading)
    elif (input_format, field, *reading.values()) != (None, None, None, "strict", None, 0):
        raise UsageError("give the options for reading to the source itself, or pass paths")
    job = WordCount(top, min_count, order, lower, normalize, pattern, ngrams, stopwords, lines)
    return run_job(job, [source], resolve(settings, output))
