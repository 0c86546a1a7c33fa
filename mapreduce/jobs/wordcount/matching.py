"""Word count's map step under a `--pattern` that has to see whole lines."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import filterfalse

from mapreduce.errors import BadWord
from mapreduce.inputs.formats.text import unify_line_ends
from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.jobs.wordcount.patterns import LONGEST_LINE
from mapreduce.kernels.text.lines import find_line_cut
from mapreduce.kernels.text.ngrams import NgramCounter
from mapreduce.resources.sizes import KIB

_STRETCH = 32 * KIB  # of text, whose words are held at once


class Matcher:
    """Finds the words of each line, and hands them to a counter of n-grams."""

    def __init__(self, counter: NgramCounter, normalizer: Normalizer, length: int) -> None:
        self._normalizer, self._length, self._counter = normalizer, length, counter
        self.end_line, self.finish = counter.end_line, counter.finish

    def feed(self, text: memoryview | bytes) -> None:
        rest = memoryview(text)
        while rest:
            cut = find_line_cut(rest, _STRETCH)
            stretch, rest = (rest, rest[:0]) if cut < 0 else (rest[:cut], rest[cut:])
            self._counter.add_lines(self._words_by_line(bytes(stretch)))

    def _words_by_line(self, text: bytes) -> Iterable[Iterable[str]]:
        rules = self._normalizer
        assert rules.pattern is not None
        if _has_short_lines(text := unify_line_ends(text)):
            with suppress(UnicodeError, BadWord, TimeoutError):  # the slow way will say where
                normalized = rules.normalized(text.decode())
                lines = rules.pattern.find_in_lines(normalized, joins_lines=self._length == 1)
                is_dropped = rules.stopwords.__contains__
                return [filterfalse(is_dropped, one) for one in lines] if rules.stopwords else lines
        return map(rules.words_in, text.splitlines())


def _has_short_lines(text: bytes) -> bool:
    half = LONGEST_LINE // 2
    return all(text.find(b"\n", at, at + half) >= 0 for at in range(0, len(text) - half, half))
