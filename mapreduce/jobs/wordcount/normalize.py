"""Word count's rules: how text is lowered, normalised and split, and which words are dropped."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import filterfalse
lazy import unicodedata

from mapreduce.errors import BadWord
lazy from mapreduce.jobs.wordcount.patterns import analyse

_MOST_MARKS = 1000  # normalising is quadratic in a run of combining marks
_MOST_LISTED = 1 << 16  # the words of a longer text might not fit the budget as a list
# Before these, text can be cut and normalised in parts: no mark or final sigma looks across them.
_SAFE_CUT = re.compile(rb"[ ,0-9]|(?<=[A-Za-z])[A-Za-z]")
_JAMO = range(0x1100, 0x1200)  # Hangul's letters, which compose though they are not marks
_RARE_SCRIPTS = range(0x10000, 0x1F000)  # some of their letters do too


class Normalizer:
    """Turns text into words, in plain Python. Kernels call it for what their tables miss."""

    def __init__(
        self,
        lower: bool,
        normalize: bool,
        pattern: str | None,
        stopwords: Iterable[str],
        whole_lines: bool,
    ) -> None:
        self.lower, self.normalize, self.whole_lines = lower, normalize, whole_lines
        self.pattern = None
        if pattern is not None:
            self.pattern = analyse(pattern)
        self.stopwords = frozenset(map(self.normalized, stopwords))
        self.encoded_stopwords = frozenset(word.encode() for word in self.stopwords if word)
        self.errors = "strict"
        self.calls = 0  # from kernels, each of which takes as long as a kilobyte of plain text

    def normalized(self, text: str) -> str:
        if self.lower:
            text = text.lower()
        if not self.normalize or text.isascii():
            return text
        if len(text) > _MOST_MARKS and self._marks.search(text):
            raise BadWord(f"over {_MOST_MARKS:,} combining marks in a row; pass --no-normalize")
        return unicodedata.normalize("NFC", text)

    def words_in(self, token: bytes) -> Iterable[str]:
        """Return the words in a line, or in a part of one between spaces."""
        if len(token) <= _MOST_LISTED:
            words = self.split(self._decode(token))
        else:
            parts = map(str.encode, self._normalize_in_parts(token))
            words = self._split_normalized(b"".join(parts).decode())
        return filterfalse(self.stopwords.__contains__, words) if self.stopwords else words

    def encoded_words_in(self, token: bytes) -> Iterable[bytes]:
        """The same as UTF-8, which spares a long token ever being one `str`."""
        self.calls += 1
        if len(token) <= _MOST_LISTED or self.pattern is not None:
            return map(str.encode, self.words_in(token))
        parts = self._normalize_in_parts(token)
        if not self.whole_lines:
            parts = (re.sub(r"\s", "\n", part) for part in parts)
        words = (match[0] for match in re.finditer(rb".+", b"".join(map(str.encode, parts))))
        return filterfalse(self.encoded_stopwords.__contains__, words)

    def split(self, text: str) -> Iterable[str]:
        return self._split_normalized(self.normalized(text))

    def _decode(self, token: bytes) -> str:
        try:
            return token.decode("utf-8", self.errors)
        except UnicodeDecodeError:
            raise BadWord("the text is not valid UTF-8") from None

    def _normalize_in_parts(self, token: bytes) -> Iterator[str]:
        """One emoji makes a `str` four times the size, and normalising takes several copies."""
        start = 0
        while start < len(token):
            cut = _SAFE_CUT.search(token, start + _MOST_LISTED)
            end = cut.start() if cut else len(token)
            yield self.normalized(self._decode(token[start:end]))
            start = end

    def _split_normalized(self, text: str) -> Iterable[str]:
        if self.pattern is not None:
            return self.pattern.find(text, lazily=len(text) > _MOST_LISTED)
        return [text] if self.whole_lines else text.split()

    def leaves_alone(self, character: str) -> bool:
        """Say whether a word of only such characters is sure to be counted as it is."""
        if list(self.split(character)) != [character]:
            return False
        code = ord(character)
        may_compose = unicodedata.category(character)[0] == "M" or code in _JAMO
        return not (self.normalize and (may_compose or code in _RARE_SCRIPTS))

    @cached_property
    def _marks(self) -> re.Pattern[str]:
        # A few marks have class 0 themselves, and decompose into marks that do not.
        planes = map(chr, range(0x300, 0x1F000))
        marks = "".join(
            c for c in planes if unicodedata.combining(unicodedata.normalize("NFD", c)[0])
        )
        # `re` tries a class's members past U+FFFF one by one, so a rough class goes first.
        rough = "".join(c for c in marks if c <= "\uffff") + "\U00010000-\U0001efff"
        first = f"[{rough}](?<=[{marks}])(?<![{marks}].)"
        return re.compile(f"{first}[{marks}]{{{_MOST_MARKS}}}")
