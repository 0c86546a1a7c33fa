"""Running text in a language, laid out by NumPy with no Python work for each word."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from data_gen.recipe import Integers, Recipe, Spellings
from data_gen.words import Language

_BLOCK_WORDS = 1 << 16  # Small enough for a block's arrays to stay in the cache.
_THREADS = 4  # NumPy releases the GIL; more threads than this only wait for the writer.
_NEWLINE = ord("\n")


@dataclass(frozen=True)
class Block:
    """Some text, and the words that were drawn for it."""

    text: NDArray[np.uint8]
    words: Integers
    ends: Integers  # The offset after each word's separator.

    def last(self, size: int) -> Block:
        """Return the whole words that fit in `size` bytes, ending in a newline."""
        kept = np.searchsorted(self.ends, size, side="right")
        text = self.text[: self.ends[kept - 1] if kept else 0]
        text[-1:] = _NEWLINE
        return Block(text, self.words[:kept], self.ends[:kept])


def blocks(language: Language, recipe: Recipe) -> Iterator[Block]:
    """Yield the text in order, up to the last word that fits in the recipe's size."""
    room = recipe.size
    with ThreadPoolExecutor(_THREADS) as pool:
        futures = (pool.submit(_block, language, recipe, number) for number in count())
        ahead = deque(next(futures) for _ in range(2 * _THREADS))
        # A block is the last one unless a word of the next fits after it.
        while len((block := ahead.popleft().result()).text) + ahead[0].result().ends[0] <= room:
            ahead.append(next(futures))
            room -= len(block.text)
            yield block
        yield block.last(room)


def _block(language: Language, recipe: Recipe, number: int) -> Block:
    words = language.draw(recipe.random(number), _BLOCK_WORDS)
    text, ends = _concatenate(language.spell(words))
    first_line_end = (-number * _BLOCK_WORDS - 1) % language.line_words
    text[ends[first_line_end :: language.line_words] - 1] = _NEWLINE
    return Block(text, words, ends)


def _concatenate(spellings: Spellings) -> tuple[NDArray[np.uint8], Integers]:
    """Store each padded spelling where it starts; the next one overwrites its padding."""
    lengths = np.strings.str_len(spellings)
    ends = np.cumsum(lengths, dtype=np.int64)
    text = np.empty(ends[-1] + spellings.itemsize, np.uint8)
    at_every_byte = np.ndarray(ends[-1], spellings.dtype, text, strides=1)
    at_every_byte[ends - lengths] = spellings
    return text[: ends[-1]], ends
