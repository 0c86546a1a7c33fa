"""Turns a token into the words that are counted for it.

Nearly every token is final as it stands, and ASCII is lowered here. Only the rest is decoded and
given to the rules, which are plain Python.
"""

from typing import Any

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.machine import Done, Flag, Ptr, Size, u8, u32, u64
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.text import read_character

ONES = declare(cython.const[u64], 0x0101010101010101)
UNASKED = declare(cython.const[u8], 0)
SETTLED = declare(cython.const[u8], 1)
UNSETTLED = declare(cython.const[u8], 2)


class Speller:
    """Applies `rules`, a `jobs.spelling.Spelling`."""

    def __init__(self, rules: Any) -> None:
        self.rules, self.lower, self.rewrites_all = rules, rules.lower, rules.pattern is not None
        self.stopwords = frozenset([word.encode() for word in rules.stopwords])
        self.longest_stopword = max(map(len, self.stopwords), default=0)
        self.verdicts = bytearray()  # by code point, filled in as characters turn up

    def is_final(self, word: Ptr, size: Size) -> Flag:
        """Say whether a token is counted as it stands."""
        if self.rewrites_all or self._is_stopword(word, size):
            return False
        return not _flag_bytes(word, size, self.lower) or self._is_settled(word, size)

    def respell(self, word: Ptr, size: Size, out: Buffer, end: u8) -> Done:
        """Append the words for a token that is not final, each followed by `end`."""
        index: Size
        if self.rewrites_all or _flag_bytes(word, size, False):
            for spelled in self.rules.words_in(word[:size]):
                out.append_text(spelled, "strict")
                out.append_byte(end)
            return 0
        at: Ptr = out.extend(size + 1)
        for index in range(size):
            at[index] = word[index] + 32 * (self.lower & (cast(u8, word[index] - 65) < 26))
        at[size] = end
        if self._is_stopword(at, size):
            out.size -= size + 1

    def _is_stopword(self, word: Ptr, size: Size) -> Flag:
        return size <= self.longest_stopword and word[:size] in self.stopwords

    def _is_settled(self, word: Ptr, size: Size) -> Flag:
        """Say whether a token is valid UTF-8, of characters that the rules leave alone."""
        character: u32 = 0
        end: Ptr = word + size
        while word < end:
            width: Size = read_character(word, end - word, address(character))
            if not width:
                return False
            if character >= len(self.verdicts):
                self.verdicts.extend(bytes(character + 1 - len(self.verdicts)))
            if self.verdicts[character] == UNASKED:
                settled: Flag = self.rules.leaves_alone(chr(character))
                self.verdicts[character] = SETTLED if settled else UNSETTLED
            if self.verdicts[character] == UNSETTLED:
                return False
            word += width
        return True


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
            flags |= (eight + (128 - 65) * ONES) ^ (eight + (127 - 90) * ONES)
        word += 8
        size -= 8
    return flags & 128 * ONES != 0
