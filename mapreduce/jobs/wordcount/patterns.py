"""What can be told of a `--pattern` from its text, to spare it most of its work."""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from mapreduce.errors import BadWord, UsageError, shorten

_CHARACTER = r"""
    \\[pP](?:\{[^}]*\}|[A-Z]) | \\[wdS] | \\[^A-Za-z0-9]
    | \[\^?(?:\\.|[^\[\]\\^])(?:\\.|[^\[\]\\])*\]
    | [^\\\[\](){}^$.|*+?]
"""
# Groups, repeats and word edges, all of which mean the same beside a space as at the text's end.
_STRUCTURE = r"\((?![?*]) | \(\?: | [)|*+?] | \{\d+,?\d*\} | \\b"
_TOKEN = re.compile(rf"({_CHARACTER}) | {_STRUCTURE}", re.VERBOSE)
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Of CPU time. A pattern that is linear in its text takes a thousandth of this.
_TIMEOUT_SECONDS, _SECONDS_A_CHARACTER = 1, 1e-4
_WHOLE = itemgetter(0)


class Pattern(NamedTuple):
    """A compiled `--pattern`, and which faster ways of matching it are safe."""

    compiled: Any
    # No match holds a space or depends on what lies past one, so it is enough to match each
    # distinct word between spaces, once.
    is_within_words: bool
    # It is one class of characters, repeated, so the kernels can match it by a table.
    is_one_class: bool

    def find(self, text: str, lazily: bool) -> Iterator[str]:
        """Yield the whole matches that are not empty."""
        seconds = _TIMEOUT_SECONDS + len(text) * _SECONDS_A_CHARACTER
        if lazily or self.compiled.groups:
            return self._find_lazily(text, seconds)
        try:
            return filter(None, self.compiled.findall(text, timeout=seconds))
        except TimeoutError:
            raise self._too_slow(text) from None

    def _find_lazily(self, text: str, seconds: float) -> Iterator[str]:
        try:
            yield from filter(None, map(_WHOLE, self.compiled.finditer(text, timeout=seconds)))
        except TimeoutError:
            raise self._too_slow(text) from None

    def _too_slow(self, text: str) -> BadWord:
        return BadWord(
            f"the pattern {self.compiled.pattern!r} backtracks without end on {shorten(text)}; "
            "let it match each text in one way only, or make its repeats possessive, as in a++"
        )


def analyse(pattern: str) -> Pattern:
    """Compile `pattern`. Any syntax that is not known here to be harmless takes the slow path."""
    if not isinstance(pattern, str):
        raise UsageError(f"pattern must be a string, with any flags inline, not {pattern!r}")
    try:
        compiled = regex.compile(pattern)
    except regex.error as error:
        raise UsageError(f"the pattern {pattern!r} is not a regular expression: {error}") from None
    tokens = list(_TOKEN.finditer(pattern))
    characters = [token[1] for token in tokens if token[1]]
    is_understood = "".join(token[0] for token in tokens) == pattern
    is_within_words = is_understood and not any(regex.search(c, _SPACES) for c in characters)
    is_one_class = is_within_words and len(characters) == 1 and pattern == characters[0] + "+"
    return Pattern(compiled, is_within_words, is_one_class)
