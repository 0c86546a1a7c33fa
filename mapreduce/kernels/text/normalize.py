"""Turns a token into the words that are counted for it.

Nearly every token is final as it stands, and ASCII is normalised here by a table. Only the rest is
decoded and given to the rules, which are plain Python.
"""

from typing import Any

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mapreduce.kernels.c_types import EACH_BYTE, Done, Flag, Ptr, Size, u8, u32, u64
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.text.lines import read_character

BETWEEN_WORDS = declare(cython.const[u8], 0xFF)
UNASKED = declare(cython.const[u8], 0)
SETTLED = declare(cython.const[u8], 1)
UNSETTLED = declare(cython.const[u8], 2)


class TokenNormalizer:
    """Normalises tokens by `rules`, a `jobs.wordcount.normalize.Normalizer`."""

    ascii_map: u8[128]  # what each ASCII character becomes
    stopword_hints: u8[4096]
    states: Buffer  # whether the rules leave each code point alone; filled in as they turn up

    def __init__(self, rules: Any) -> None:
        self.rules, self.lower, self.states = rules, rules.lower, Buffer()
        self.has_pattern = rules.pattern is not None
        self.asks_always = self.has_pattern and not rules.pattern.is_one_class
        self.only_normalizes = not (self.has_pattern or self.lower or rules.stopwords)
        for code in range(128):
            words = list(rules.split(chr(code)))
            self.ascii_map[code] = ord(words[0]) if words else BETWEEN_WORDS
        self.stopwords = rules.encoded_stopwords
        self.longest_stopword = max(map(len, self.stopwords), default=0)
        for stopword in self.stopwords:
            self.stopword_hints[_hint(stopword, len(stopword))] = True

    def is_final(self, word: Ptr, size: Size) -> Flag:
        """Say whether a token is counted as it stands."""
        if self.asks_always or self._is_stopword(word, size):
            return False
        is_plain: Flag = not self.has_pattern and not _flag_bytes(word, size, self.lower)
        return is_plain or self._is_settled(word, size)

    def is_all_final(self, text: Ptr, size: Size) -> Flag:
        """Say whether a glance shows every token in `text` to be final."""
        index: Size
        seen: u8 = 0
        if not self.only_normalizes:
            return False
        for index in range(size):
            seen |= text[index]
        return seen < 128

    def normalize(self, word: Ptr, size: Size, out: Buffer, end: u8) -> Done:
        """Append the words for a token that is not final, each followed by `end`."""
        index: Size
        if self.asks_always or _flag_bytes(word, size, False):
            for normalized in self.rules.encoded_words_in(word[:size]):
                out.append_bytes(normalized)
                out.append_byte(end)
            return 0
        start: Size = out.size
        out.reserve(size + 1)
        for index in range(size):
            character: u8 = self.ascii_map[word[index]]
            if character == BETWEEN_WORDS:
                self._end_word(out, start, end)
                start = out.size
            else:
                out.data[out.size] = character
                out.size += 1
        self._end_word(out, start, end)

    def _end_word(self, out: Buffer, start: Size, end: u8) -> Done:
        if out.size == start or self._is_stopword(out.data + start, out.size - start):
            out.size = start
        else:
            out.data[out.size] = end
            out.size += 1

    def _is_stopword(self, word: Ptr, size: Size) -> Flag:
        if size > self.longest_stopword or not self.stopword_hints[_hint(word, size)]:
            return False
        return word[:size] in self.stopwords

    def _is_settled(self, word: Ptr, size: Size) -> Flag:
        """Say whether a token is valid UTF-8, of characters that the rules leave alone."""
        character: u32 = 0
        end: Ptr = word + size
        while word < end:
            character, width = word[0], cast(Size, 1)
            if character >= 128:
                width = read_character(word, end - word, address(character))
                if not width:
                    return False
            if character >= self.states.size or self.states.data[character] == UNASKED:
                self._ask(character)
            if self.states.data[character] == UNSETTLED:
                return False
            word += width
        return True

    def _ask(self, character: u32) -> Done:
        missing: Size = max(character + 1 - self.states.size, 0)
        memset(self.states.extend(missing), UNASKED, missing)
        is_settled: Flag = self.rules.leaves_alone(chr(character))
        self.states.data[character] = SETTLED if is_settled else UNSETTLED


@cfunc
@inline
@exceptval(check=False)
def _hint(word: Ptr, size: Size) -> Size:
    """Return a rough hash, good enough to rule out most words without making an object."""
    return (word[0] * 1021 + word[size // 2] * 127 + word[size - 1] * 17 + size) & 4095


@cfunc
@inline
@exceptval(check=False)
def _flag_bytes(word: Ptr, size: Size, capitals: Flag) -> Flag:
    """Say whether any byte is outside ASCII or, if asked, a capital."""
    eight: u64 = 0
    flags: u64 = 0
    while size > 0:
        memcpy(address(eight), word, 8)
        eight &= ~cast(u64, 0) >> 8 * max(8 - size, 0)
        flags |= eight
        if capitals:
            # Exactly one of these sums carries into a byte's top bit if it is from A to Z.
            flags |= (eight + (128 - 65) * EACH_BYTE) ^ (eight + (127 - 90) * EACH_BYTE)
        word += 8
        size -= 8
    return flags & 128 * EACH_BYTE != 0
