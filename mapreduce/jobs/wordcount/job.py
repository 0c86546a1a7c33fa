"""`mr.wordcount`: words, n-grams or lines, counted without making Python objects of them."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any, Literal, Unpack

from mapreduce.arguments import check_flags, check_integer
from mapreduce.engine.job import InputFacts, JobOutput
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.tasks.context import Spiller, TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.errors import BadWord, Error, UsageError, shorten
from mapreduce.inputs import sources
from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.plans import InputNeeds
from mapreduce.inputs.segments import FileSegment, Segment
from mapreduce.inputs.sources import Errors, Paths, Source
from mapreduce.inputs.texts import errors_of, texts_of, words_of
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.kernels.combine.hash_combiner import HashCombiner
from mapreduce.kernels.formats.record_formats import WordJsonl, WordTsv
from mapreduce.kernels.text.words import NormalizingCombiner, NormalizingFirst, WordCounter
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import KIB
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.shuffle.runs import Run
lazy from mapreduce.callbacks.user_errors import raise_at
lazy from mapreduce.jobs.result import Result, run_job
lazy from mapreduce.jobs.wordcount.matching import Matcher
lazy from mapreduce.jobs.wordcount.pruning import can_prune, find_cutoff
lazy from mapreduce.kernels.combine.upper_bounds import Counters, Sieve
lazy from mapreduce.kernels.text.ngrams import NgramCounter

_FEW = 20  # one token in so many may need a closer look without slowing a pass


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
    needs_distinct = True  # in the stats
    after_map = Counting.after_map | {"needs_distinct"}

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

    def best_form(self, facts: InputFacts, budget: Budget) -> str:
        """Pruning spills nothing, and so cannot tell how many distinct keys there are."""
        is_possible = facts.is_rereadable and not self.needs_distinct and not self._matches_lines
        if is_possible and can_prune(self.top, budget):
            self._size = facts.size
            return "pruned"
        return super().best_form(facts, budget)

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        if self.form == "pruned":
            if cutoff := (yield from find_cutoff(self.bound, self.top or 0, self._size)):
                runs = yield from joined(Stage("map", self.map_sieved, shared=cutoff.bitmap))
                selections, _ = yield from self.select(runs, budget)
                if max(selections[0].floor, self.floor + 1) >= cutoff.least:
                    return JobOutput((yield from self.put_in_order(selections, budget)))
            self.form = "buckets"
        return (yield from super().stages(budget))

    def count(self, context: TaskContext, split: InputSplit, spiller: Spiller) -> list[Run]:
        memory = context.budget.table
        if self.ngrams > 1 or self._matches_lines:  # n-grams take longer to come round
            combiner = HashCombiner(memory, spiller.sink, patience=min(self.ngrams, 4))
        else:
            combiner = NormalizingCombiner(memory, spiller.sink, self.normalizer)
        self._read(context, combiner)
        return spiller.finish()

    def bound(self, context: TaskContext, split: InputSplit) -> list[Piece]:
        counters, pieces = Counters(context.budget.counters), PieceWriter(context.new_file(), 1)
        share, combiner = context.task.shared, self._normalizing(context, counters)
        self.normalizer.calls = 0
        self._read(context, combiner, share)
        if share > 1 and self._is_slow_to_read(context.heartbeat.total, combiner):
            return []
        pieces.add(counters.view(), 0)
        return pieces.pieces

    def _is_slow_to_read(self, size: int, combiner: Any) -> bool:
        """Say whether normalising twice would cost more than pruning saves."""
        if self.normalizer.calls > size // KIB + _FEW:
            return True
        # One pass would look at each distinct word once, and not each time that it occurs.
        is_of_words = self.ngrams == 1 and not self.normalizer.whole_lines
        return is_of_words and combiner.wide_tokens * _FEW > combiner.tokens

    def map_sieved(self, context: TaskContext, split: InputSplit) -> list[Run]:
        budget, spiller = context.budget, self.sorting_spiller(context)
        sieve = Sieve(
            HashCombiner(budget.table // 2, spiller.sink), context.task.shared, budget.counters
        )
        self._read(context, self._normalizing(context, sieve))
        return spiller.finish()

    def _normalizing(self, context: TaskContext, combiner: HashCombiner) -> Any:
        """The words of n-grams are normalised before they are joined."""
        if self.ngrams > 1:
            return combiner
        return NormalizingFirst(context.budget.table // 2, combiner, self.normalizer)

    @property
    def _matches_lines(self) -> bool:
        return self.normalizer.pattern is not None and not self.normalizer.pattern.is_within_words

    def _read(self, context: TaskContext, combiner: HashCombiner, share: int = 1) -> None:
        """Hand the keys of the task's input to `combiner`; of each segment, one part in `share`."""
        counter, seen = self._counter(context, combiner), []
        has_pattern = self.normalizer.pattern is not None
        try:
            for segment in context.segments():
                if share > 1 and isinstance(segment, FileSegment):
                    segment = segment._replace(end=segment.start - segment.size // -share)
                seen.append(segment)
                self.normalizer.errors = errors_of(segment)
                for text in texts_of(segment, context.reading, words_of, has_pattern):
                    counter.feed(text)
                counter.end_line()
            counter.finish()
        except BadWord:
            self._find_bad_word(context, seen)
            raise

    def _counter(self, context: TaskContext, combiner: HashCombiner) -> Any:
        if self.ngrams == 1 and not self._matches_lines:
            return WordCounter(combiner, self.normalizer.whole_lines)
        counter = NgramCounter(combiner, self.normalizer, self.ngrams, context.budget.record)
        return Matcher(counter, self.normalizer, self.ngrams) if self._matches_lines else counter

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
