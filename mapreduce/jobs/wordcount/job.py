"""`mr.wordcount`: words, n-grams or lines, counted without making Python objects of them."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Unpack

from mapreduce.arguments import check_flags, check_integer
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.errors import BadWord, Error, UsageError, shorten
from mapreduce.inputs import sources
from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.plans import InputNeeds
from mapreduce.inputs.segments import Segment
from mapreduce.inputs.sources import Errors, Paths, Source
from mapreduce.inputs.texts import errors_of, texts_of, words_of
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.kernels.formats.record_formats import WordJsonl, WordTsv
from mapreduce.kernels.records import Sink
from mapreduce.kernels.text.words import WordCounter
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.shuffle.runs import Run
lazy from mapreduce.callbacks.user_errors import raise_at
lazy from mapreduce.jobs.result import Result, run_job
lazy from mapreduce.jobs.wordcount.matching import Matcher
lazy from mapreduce.kernels.text.ngrams import NgramCounter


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


class WordCount(Counting):
    """The job of `mr.wordcount`. Its keys are the words' UTF-8, so they need no codec."""

    name = "wordcount"
    formats = RecordFormats(
        kept=WordTsv, tsv=WordTsv, jsonl=WordJsonl, records="words", names=("word", "count")
    )
    has_user_code = False

    def __init__(
        self,
        top: int | None,
        min_count: int,
        order: str,
        lower: bool,
        normalize: bool,
        pattern: str | None,
        ngrams: int,
        stopwords: PathName | Iterable[str] | None,
        lines: bool,
    ) -> None:
        super().__init__(top, min_count, order)
        ngrams = check_integer("ngrams", ngrams, 1)
        check_flags(lower=lower, normalize=normalize, lines=lines)
        if lines and (pattern is not None or ngrams > 1):
            raise UsageError("--lines counts whole lines, so it takes no --pattern or --ngrams")
        if isinstance(stopwords, str | os.PathLike):
            self.also_reads = [file.path for file in Listing([os.fsdecode(stopwords)])]
            stopwords = _read_stopwords(stopwords, lines)
        dropped = [] if stopwords is None else _list_stopwords(stopwords)
        self.normalizer = Normalizer(lower, normalize, pattern, dropped, lines)
        self.ngrams = min(ngrams, sys.maxsize)
        cuts = Cuts.LINES if lines else Cuts.WORDS if ngrams == 1 else Cuts.PHRASES
        matcher = self.normalizer.pattern
        self.input_needs = InputNeeds(
            cuts if matcher is None or matcher.is_within_words else Cuts.LINES,
            is_ordered=False,
            is_light=matcher is None or matcher.is_one_class,
        )

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        spiller = context.spiller(context.budget.half_collector, partial(self.combined, context))
        counter, seen = self._counter(context, spiller.sink), []
        has_pattern = self.normalizer.pattern is not None
        try:
            for segment in context.segments():
                seen.append(segment)
                self.normalizer.errors = errors_of(segment)
                for text in texts_of(segment, context.reading, words_of, has_pattern):
                    counter.feed(text)
                counter.end_line()
            counter.finish()
        except BadWord:
            self._find_bad_word(context, seen)
            raise
        return spiller.finish()

    def _counter(self, context: TaskContext, sink: Sink) -> Any:
        memory, normalizer = context.budget.table, self.normalizer
        if normalizer.pattern is not None and not normalizer.pattern.is_within_words:
            return Matcher(WordCounter(memory, sink, None, True), normalizer, self.ngrams)
        if self.ngrams > 1:
            return NgramCounter(memory, sink, normalizer, self.ngrams, context.budget.record)
        return WordCounter(memory, sink, normalizer, normalizer.whole_lines)

    def _find_bad_word(self, context: TaskContext, segments: list[Segment]) -> None:
        """Read the input again, slowly, to fail with the place of the word."""
        context.reading.bounds.deadline = None
        for segment in segments:
            for batch in segment.batches(context.reading):
                for index, record in enumerate(batch.records):
                    try:
                        deque(self.normalizer.split(words_of(record)), maxlen=0)
                    except BadWord as error:
                        raise_at(error, batch.place(index))

    def description(self) -> object:
        rules = self.normalizer
        pattern = rules.pattern and rules.pattern.compiled.pattern
        return rules.lower, rules.whole_lines, pattern, self.ngrams

    def group_of(self, key: bytes) -> bytes:
        return key

    def show_key(self, key: bytes) -> object:
        return key.decode()


def _read_stopwords(path: PathName, whole_lines: bool) -> list[str]:
    try:
        lines = list(sources.text(path))
    except Error as error:  # which may advise options that only inputs obey
        raise Error(f"{error}\nthis is the file of stop words, which must be UTF-8") from None
    return lines if whole_lines else " ".join(lines).split()


def _list_stopwords(words: Iterable[str]) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) else [words]
    for word in listed:
        if not isinstance(word, str):
            raise UsageError(f"stopwords must be a path or strings, and {shorten(word)} is neither")
        if re.search("[\ud800-\udfff]", word):
            raise UsageError(f"the stop word {shorten(word)} is not valid Unicode")
    return [word.rstrip("\r\n") for word in listed]  # an open file gives lines with their ends
