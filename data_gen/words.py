"""The word kinds: which words there are, how likely each is, and how many make a line."""

import binascii
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from data_gen import recipe as draws
from data_gen.recipe import Integers, Recipe, Spellings
from data_gen.spelling import SCRIPTS, spell

_FEW = "apple banana cherry grape lemon mango orange peach"
_LONG_LINE_BYTES = 10_000_000
_SHORT_LINE_WORDS = 12
_ID_BYTES = 6
_POOL_PER_DRAW = 1.65  # Drawing n times from 1.65 n ids gives 0.75 n distinct ones.


@dataclass(frozen=True)
class Language:
    """Words numbered from 0. Each spelling ends in a space."""

    vocabulary: int
    spell: Callable[[Integers], Spellings]
    skew: float = 0
    line_words: int = _SHORT_LINE_WORDS

    def draw(self, random: np.random.Generator, count: int) -> Integers:
        if self.skew == 0:
            return random.integers(self.vocabulary, size=count)
        return draws.zipf(random, count, self.vocabulary, self.skew)


def few(recipe: Recipe) -> Language:
    """Eight words, on lines of 10 MB."""
    words = np.array([f"{word} " for word in _FEW.split()], "S8")
    line_words = int(_LONG_LINE_BYTES / np.strings.str_len(words).mean())
    return Language(len(words), words.take, line_words=line_words)


def zipf(recipe: Recipe) -> Language:
    """Words of natural lengths and frequencies, on short lines."""
    words = spell(recipe.vocabulary, SCRIPTS[recipe.script])
    return Language(len(words), words.take, recipe.skew)


def unique(recipe: Recipe) -> Language:
    """Hexadecimal ids that rarely repeat."""
    count = recipe.size / (2 * _ID_BYTES + 1)
    return Language(int(count * _POOL_PER_DRAW) + 1, _hex_ids)


def _hex_ids(numbers: Integers) -> Spellings:
    # An odd multiplier permutes the low 48 bits, so distinct numbers keep distinct ids.
    mixed = (numbers.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    low_bytes = mixed.astype(">u8").view(f"V{8 - _ID_BYTES},V{_ID_BYTES}")["f1"]
    text = binascii.hexlify(low_bytes.tobytes(), b" ", _ID_BYTES) + b" "
    return np.frombuffer(text, f"S{2 * _ID_BYTES + 1}", len(numbers))


LANGUAGES = {kind.__name__: kind for kind in (few, zipf, unique)}
