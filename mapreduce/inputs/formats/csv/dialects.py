"""How a table's lines become cells: its separator and its quoting."""

import re
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

from mapreduce.errors import UsageError, shorten
from mapreduce.kernels.formats.csv import Scanner

QUOTINGS = ("double", "backslash", "none", "escapes")
DELIMITER = re.compile(r'(?!["\r\n])[\x01-\x7f]')
_TYPED_DELIMITER = re.compile(r"\\(t|x[0-7][0-9a-fA-F])")
_ESCAPES = {r"\t": "\t", r"\n": "\n", r"\r": "\r", r"\\": "\\"}
_ESCAPE = re.compile(r"\\[tnr\\]")
_ESCAPE_IN_QUOTES = re.compile(r'\\["\\]')


def _own_csv_module() -> Any:
    """Load the csv module's parser afresh, so as to lift its field limit for this package alone."""
    spec: Any = find_spec("_csv")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(sys.maxsize)  # the budget already bounds a field
    return module


csv = _own_csv_module()


def check_delimiter(delimiter: object) -> str:
    """Return a separator, which may be spelt as on a command line."""
    if type(delimiter) is str and _TYPED_DELIMITER.fullmatch(delimiter):
        delimiter = delimiter.encode().decode("unicode_escape")
    if type(delimiter) is not str or not DELIMITER.fullmatch(delimiter):
        raise UsageError(f"delimiter must be one ASCII character, not {shorten(delimiter)}")
    return delimiter


class Dialect(NamedTuple):
    """The delimiter and quoting of one file."""

    delimiter: str
    quoting: str | None  # None if the user has not said
    is_spaced: bool = False  # spaces follow the separators

    @property
    def has_quotes(self) -> bool:
        return self.quoting not in ("none", "escapes")

    @property
    def doubts_quotes(self) -> bool:
        """Many programs write tabs and quote nothing, so there a quote may be only text."""
        return self.quoting is None and self.delimiter == "\t"

    def scanner(self) -> Scanner:
        return Scanner(*self)

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        """Return a `csv.reader`. It leaves the escapes of `quoting="escapes"` to `unescape`."""
        return csv.reader(
            self._with_doubled_quotes(lines) if self.quoting == "backslash" else lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )

    def bare_cells(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self.delimiter)

    def ends_in_quotes(self, line: str) -> bool:
        rows = self.reader([line, ""], strict=False)
        next(rows)
        return bool(rows.line_num > 1)

    def advice(self, text: str) -> str:
        """Name the quoting that may read `text`, which this one cannot."""
        if self.quoting != "backslash" and '\\"' in text:
            return "if a backslash escapes a quote, give --quoting backslash"
        return "if quotes are only text, give --quoting none"

    def _with_doubled_quotes(self, lines: Iterable[str]) -> Iterator[str]:
        """Rewrite Spark's lines. The module's `escapechar` would drop backslashes from `C:\\a`."""
        start = f"(?<![^{re.escape(self.delimiter)}]){' *' * self.is_spaced}"
        quoted = re.compile(start + r'"(?:[^"\\]++|\\.|"")*+("?)', re.DOTALL)
        is_open = False

        def rewrite(field: re.Match[str]) -> str:
            nonlocal is_open
            is_open = not field[1]
            return _ESCAPE_IN_QUOTES.sub(lambda pair: '""' if '"' in pair[0] else "\\", field[0])

        for line in lines:
            yield quoted.sub(rewrite, '"' + line)[1:] if is_open else quoted.sub(rewrite, line)


def unescape(cell: str) -> str:
    return _ESCAPE.sub(lambda pair: _ESCAPES[pair[0]], cell) if "\\" in cell else cell
