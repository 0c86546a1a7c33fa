"""The exact word counts of a text, taken from the draws and not from its bytes."""

from typing import IO

import numpy as np

from data_gen.recipe import Integers
from data_gen.words import Language

_BATCH = 1 << 16


class WordCounts:
    """How often each word of a language has been drawn."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._counts = np.zeros(language.vocabulary, np.int64)

    def add(self, words: Integers) -> None:
        np.add.at(self._counts, words, 1)

    def write(self, file: IO[bytes]) -> None:
        """Write `word<TAB>count`, by count descending and then by word."""
        drawn = np.flatnonzero(self._counts)
        words, counts = self._language.spell(drawn), self._counts[drawn]
        # UTF-8 sorts in code point order, and a word's closing space sorts before any letter.
        order = np.lexsort((words, -counts))
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            rows = zip(words[batch].tolist(), counts[batch].tolist(), strict=True)
            file.write(b"".join(b"%b\t%d\n" % (word[:-1], count) for word, count in rows))
