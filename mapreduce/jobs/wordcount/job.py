"""Word count's job: words, n-grams or lines, counted without making Python objects of them."""

import os
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any

from mapreduce.arguments import check_flags, check_integer
from mapreduce.engine.settings import PathName
from mapreduce.engine.tasks.context import Spiller, TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.errors import BadWord, UsageError
from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.plans import InputNeeds
from mapreduce.inputs.segments import FileSegment, Segment
from mapreduce.inputs.texts import errors_of, texts_of, words_of
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.kernels.combine.hash_combiner import HashCombiner
from mapreduce.kernels.formats.record_formats import WordJsonl, WordTsv
from mapreduce.kernels.text.words import NormalizingCombiner, WordCounter
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.shuffle.runs import Run
lazy from mapreduce.callbacks.user_errors import raise_at
lazy from mapreduce.jobs.wordcount.matching import Matcher
lazy from mapreduce.jobs.wordcount.stopwords import list_stopwords, read_stopwords
lazy from mapreduce.kernels.text.ngrams import NgramCounter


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
            stopwords = read_stopwords(stopwords, lines)
        dropped = [] if stopwords is None else list_stopwords(stopwords)
        self.normalizer = Normalizer(lower, normalize, pattern, dropped, lines)
        self.ngrams = min(ngrams, sys.maxsize)
        cuts = Cuts.LINES if lines else Cuts.WORDS if ngrams == 1 else Cuts.PHRASES
        matcher = self.normalizer.pattern
        self.input_needs = InputNeeds(
            cuts if matcher is None or matcher.is_within_words else Cuts.LINES,
            is_ordered=False,
            is_light=matcher is None or matcher.is_one_class,
        )

    def count(self, context: TaskContext, split: InputSplit, spiller: Spiller) -> list[Run]:
        memory = context.budget.table
        if self.ngrams > 1 or self._matches_lines:  # n-grams take longer to come round
            combiner = HashCombiner(memory, spiller.sink, patience=min(self.ngrams, 4))
        else:
            combiner = NormalizingCombiner(memory, spiller.sink, self.normalizer)
        self._read(context, combiner)
        return spiller.finish()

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
