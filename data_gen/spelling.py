"""Invented words: a distinct spelling for each rank, with common words shorter than rare ones."""

from dataclasses import dataclass

import numpy as np

from data_gen.recipe import Integers, Spellings

_BATCH = 1 << 16  # Words spelled at a time: their temporaries stay in the cache.
_MIXER = np.uint32(0x9E3779B1)


@dataclass(frozen=True)
class Script:
    """An alphabet whose letters have one width in UTF-8, and stay as they are under NFC."""

    letters: list[str]
    stretch: int  # A word is up to this many times as long as its rank requires.
    longest: int


def _span(first: str, last: str) -> list[str]:
    return [chr(point) for point in range(ord(first), ord(last) + 1)]


_SYLLABLES = [consonant + vowel for consonant in _span("क", "न") for vowel in "ािीुूेैोौ"]

SCRIPTS = {
    "latin": Script(_span("a", "z"), stretch=3, longest=15),
    "cyrillic": Script(_span("\u0430", "\u044f"), stretch=3, longest=15),
    "chinese": Script(_span("\u4e00", "\u59ff"), stretch=2, longest=5),
    "devanagari": Script(_SYLLABLES, stretch=2, longest=5),
}


def spell(vocabulary: int, script: Script) -> Spellings:
    """Return the words of `range(vocabulary)`, each followed by a space."""
    letters = np.array([letter.encode() for letter in [*script.letters, " ", ""]])
    words = np.empty(vocabulary, f"S{script.longest * letters.itemsize + 1}")
    for start in range(0, vocabulary, _BATCH):
        ranks = np.arange(start, min(start + _BATCH, vocabulary))
        cells = letters[_letter_numbers(ranks, script)]
        words[ranks] = cells.view(f"S{cells[0].nbytes}").ravel()
    return words


def _letter_numbers(ranks: Integers, script: Script) -> Integers:
    """Return a row for each rank: its letters' numbers, then the space's, then the padding's.

    A letter is a digit of the rank, shifted by a hash of the digits before it. The digits can be
    recovered one by one, so no two ranks share a spelling.
    """
    base = len(script.letters)
    lengths = _lengths(ranks, script)
    rest, mixed = ranks.astype(np.uint32), lengths.astype(np.uint32)
    columns = np.empty((script.longest + 1, len(ranks)), np.int64)
    for place, column in enumerate(columns):
        rest, digit = np.divmod(rest, np.uint32(base))
        letter = (digit + (mixed >> 16)) % base
        column[:] = np.where(place < lengths, letter, base + (place > lengths))
        mixed = (mixed + digit + 1) * _MIXER
    return np.ascontiguousarray(columns.T)


def _lengths(ranks: Integers, script: Script) -> Integers:
    powers = float(len(script.letters)) ** np.arange(script.longest)
    digits = np.searchsorted(powers[1:], ranks, side="right") + 1
    lengths = np.random.default_rng(ranks[0]).integers(digits, digits * script.stretch + 1)
    return np.minimum(lengths, script.longest)
