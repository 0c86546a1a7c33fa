"""Word count's map step under a `--pattern` that has to see whole lines."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.kernels.text.words import WordCounter

_BATCH = 1024  # the words of a long line would not fit the budget all at once


class Matcher:
    """Finds the words, or runs of `length` of them, and hands them to a counter of lines."""

    def __init__(self, counter: WordCounter, normalizer: Normalizer, length: int) -> None:
        self._normalizer, self._length, self._counter = normalizer, length, counter
        self.end_line, self.finish = counter.end_line, counter.finish

    def feed(self, text: memoryview | bytes) -> None:
        lines = map(self._normalizer.words_in, bytes(text).splitlines())
        words = chain.from_iterable(map(self._runs, lines) if self._length > 1 else lines)
        while batch := "\n".join(islice(words, max(_BATCH // self._length, 1))):
            self._counter.feed(batch.encode())

    def _runs(self, words: Iterable[str]) -> Iterator[str]:
        run: deque[str] = deque(maxlen=self._length)
        for word in words:
            run.append(word)
            if len(run) == self._length:
                yield " ".join(run)
