"""`mr.wordcount`: words, n-grams or lines, counted without making Python objects of them."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Unpack

from mapreduce.blame import blame
from mapreduce.engine.job import Forms
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.task import Bench, Stretch
from mapreduce.errors import BadWord, Error, UsageError, check_flags, check_whole, shorten
from mapreduce.inputs import sources
from mapreduce.inputs.listing import Listing
from mapreduce.inputs.segments import Segment
from mapreduce.inputs.sources import Errors, Paths, Source
from mapreduce.inputs.texts import errors_of, texts_of, words_of
from mapreduce.inputs.windows import Cuts
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.spelling import Spelling
from mapreduce.kernels.forms import WordJsonl, WordTsv
from mapreduce.kernels.records import Sink
from mapreduce.kernels.words import WordCounter
from mapreduce.shuffle.runs import Run
lazy from mapreduce.jobs.matching import Matcher
lazy from mapreduce.kernels.ngrams import NgramCounter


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
) -> Result:
    """Return `(word, count)` for each word, by count descending and then by word.

    `stopwords` is a file or a collection of words. The options from `input_format` to `skip_bad`
    say how to read paths; a source such as `mr.jsonl(...)` has its own.
    """
    reading = {"encoding": encoding, "errors": errors, "skip_rows": skip_rows, "skip_bad": skip_bad}
    if not isinstance(source, Source):
        source = sources.of_format(source, input_format, field, **reading)
    elif (input_format, field, *reading.values()) != (None, None, None, "strict", None, 0):
        raise UsageError("give the options for reading to the source itself, or pass paths")
    job = WordCount(top, min_count, order, lower, normalize, pattern, ngrams, stopwords, lines)
    return run_job(job, [source], resolve(settings, output))


class WordCount(Counting):
    name = "wordcount"
    forms = Forms(kept=WordTsv, tsv=WordTsv, jsonl=WordJsonl)
    has_user_code = needs_order = False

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
        ngrams = check_whole("ngrams", ngrams, 1)
        check_flags(lower=lower, normalize=normalize, lines=lines)
        if lines and (pattern is not None or ngrams > 1):
            raise UsageError("--lines counts whole lines, so it takes no --pattern or --ngrams")
        if isinstance(stopwords, str | os.PathLike):
            self.also_reads = [file.path for file in Listing([os.fsdecode(stopwords)])]
            stopwords = _read_stopwords(stopwords, lines)
        dropped = [] if stopwords is None else _list_stopwords(stopwords)
        self.spelling = Spelling(lower, normalize, pattern, dropped, lines)
        self.ngrams, self.is_light = min(ngrams, sys.maxsize), True
        self.cuts = Cuts.LINES if lines else Cuts.WORDS if ngrams == 1 else Cuts.PHRASES
        if (matcher := self.spelling.pattern) is not None:
            self.is_light = matcher.is_one_class
            self.cuts = self.cuts if matcher.is_within_words else Cuts.LINES

    def map(self, bench: Bench, stretch: Stretch) -> list[Run]:
        spiller = bench.spiller(bench.budget.half_collector, partial(self.combined, bench))
        counter, seen = self._counter(bench, spiller.sink), []
        has_pattern = self.spelling.pattern is not None
        try:
            for segment in bench.segments(stretch):
                seen.append(segment)
                self.spelling.errors = errors_of(segment)
                for text in texts_of(segment, bench.reading, words_of, has_pattern):
                    counter.feed(text)
                counter.end_line()
            counter.finish()
        except BadWord:
            self._find_bad_word(bench, seen)
            raise
        return spiller.finish()

    def _counter(self, bench: Bench, sink: Sink) -> Any:
        memory, spelling = bench.budget.table, self.spelling
        if spelling.pattern is not None and not spelling.pattern.is_within_words:
            return Matcher(WordCounter(memory, sink, None, True), spelling, self.ngrams)
        if self.ngrams > 1:
            return NgramCounter(memory, sink, spelling, self.ngrams, bench.budget.record)
        return WordCounter(memory, sink, spelling, spelling.whole_lines)

    def _find_bad_word(self, bench: Bench, segments: list[Segment]) -> None:
        """Read the input again, slowly, to fail with the place of the word."""
        for segment in segments:
            for batch in segment.batches(bench.reading):
                for index, record in enumerate(batch.records):
                    try:
                        deque(self.spelling.split(words_of(record)), maxlen=0)
                    except BadWord as error:
                        blame(error, batch.place(index))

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
