"""What can be told of a `--pattern` from its text, to spare it most of its work."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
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
# With these too, a pattern is still one whose every character and repeat can be told.
_ANY_TOKEN = re.compile(
    rf"({_CHARACTER} | \. | \\[sWDt]) | \(\?<?[=!] | [$^] | {_STRUCTURE}", re.VERBOSE
)
_ASCII = "".join(map(chr, range(128)))
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Of CPU time. A pattern that is linear in its text takes a thousandth of this.
_TIMEOUT_SECONDS, _SECONDS_A_CHARACTER = 1, 1e-4
LONGEST_LINE = 4096  # for `find_in_lines`; quadratic time on it is within the timeout
_WHOLE = itemgetter(0)


class Pattern(NamedTuple):
    """A compiled `--pattern`, and which faster ways of matching it are safe."""

    compiled: Any
    # No match holds a space or depends on what lies past one, so it is enough to match each
    # distinct word between spaces, once.
    is_within_words: bool
    # It is one class of characters, repeated, so the kernels can match it by a table.
    is_one_class: bool
    # For many lines at once: it finds no group, and no match sees past its line.
    multiline: Any = None
    # The same for `re`, which is faster, on ASCII without the characters in `disputed`.
    standard: re.Pattern[str] | None = None
    disputed: str = ""

    def find_in_lines(self, text: str, joins_lines: bool) -> Sequence[Iterable[str]]:
        """Return the matches of each short line, or of all in one list if it `joins_lines`."""
        if self.compiled.pattern == ".":  # a line is its characters already
            return text.split("\n")
        if self.standard and text.isascii() and not any(map(text.__contains__, self.disputed)):
            find = self.standard.findall
        elif self.multiline or not self.compiled.groups:
            seconds = _TIMEOUT_SECONDS + LONGEST_LINE * _SECONDS_A_CHARACTER
            find = partial((self.multiline or self.compiled).findall, timeout=seconds)
        else:
            return [list(self.find(line, lazily=True)) for line in text.split("\n")]
        return [find(text)] if joins_lines and self.multiline else list(map(find, text.split("\n")))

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
    return Pattern(compiled, is_within_words, is_one_class, *_faster_forms(pattern))


def _faster_forms(pattern: str) -> tuple[Any, re.Pattern[str] | None, str]:
    tokens = list(_ANY_TOKEN.finditer(pattern))
    if "".join(token[0] for token in tokens) != pattern:
        return None, None, ""
    characters = [token[1] for token in tokens if token[1]]
    plain = "".join("(?:" if token[0] == "(" else token[0] for token in tokens)
    is_in_line = not any(regex.match(character, "\n") for character in characters)
    multiline = regex.compile(plain, regex.MULTILINE) if is_in_line else None
    # `re` has no timeout, and one repeat of one character backtracks at most quadratically.
    choices = [at for at, token in enumerate(tokens) if not token[1] and token[0][0] in "*+?{|"]
    if len(choices) > 1 or not all(at and tokens[at - 1][1] for at in choices):
        return multiline, None, ""
    try:
        with warnings.catch_warnings(action="error"):  # of syntax that it may read otherwise
            standard = re.compile(plain, re.MULTILINE)
    except re.PatternError, Warning, OverflowError:
        return multiline, None, ""
    found = ({*re.findall(one, _ASCII)} ^ {*regex.findall(one, _ASCII)} for one in characters)
    return multiline, standard, "".join(sorted(set[str]().union(*found)))
