"""Finds a CSV file's header, below whatever a spreadsheet put above it, and its dialect."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mapreduce.errors import Error, shorten, warn
from mapreduce.inputs.files.windows import Place, Window
from mapreduce.inputs.formats.csv.backlog import Backlog
from mapreduce.inputs.formats.csv.dialects import DELIMITER, Dialect, csv
from mapreduce.inputs.formats.fields import NoSuchField
from mapreduce.resources.budget import Budget, advise
from mapreduce.storage.compression import format_extension

_EXCELS_NOTE = re.compile(rf'"?sep=({DELIMITER.pattern})"?\s*')
_COMMENT = re.compile(r"#[\s#]")  # whereas `#` and `#id` are usual names
_MOST_TITLES = 1000  # rows that are searched for a field, so that a misspelt one fails soon
_MOST_LINES = 1000  # of one row, so that a title's stray quote does not take in the file
_MOST_VARIED = 1000  # names, since every task gets the header
_SAMPLE_LINES = 20
_CELL = 64  # bytes of a short `str` in a list
_NAMED_CELL = 384  # with its name, its place in a dict, and their copies


class Layout(NamedTuple):
    """The user's options that say how a table is laid out."""

    delimiter: str | None
    quoting: str | None
    names: Sequence[str] | None
    skip_rows: int
    wanted: Sequence[str] | None  # the field or the columns; None for whole rows

    def check_width(self, width: int, budget: Budget, place: Place) -> None:
        """Refuse a row whose cells would outgrow the copies of a record that a budget allows."""
        size = width * _CELL + (len(self.wanted) if self.wanted else width) * (_NAMED_CELL - _CELL)
        if size > 4 * budget.record:
            advice = advise(lambda larger: 4 * larger.record >= min(size, 1 << 32))
            fewer = "" if self.wanted else ", or name a field or columns"
            raise Error(f"{place}: a row of {width:,} fields is too large; {advice}{fewer}")


class Header(NamedTuple):
    """What a file's header tells of its rows. Every window of the file carries it."""

    dialect: Dialect
    names: Sequence[str]  # of the columns that are read
    indexes: list[int] | None  # where those are, unless all are read
    named: int
    width: int  # with the unnamed columns that a spreadsheet leaves at the end
    variants: set[bytes]  # of the header's text, should it come again
    sorted_names: list[str]  # of all columns, if a row of them in another order is a header
    place: Place

    @property
    def read_indexes(self) -> Sequence[int]:
        return range(self.named) if self.indexes is None else self.indexes

    def if_title(self) -> str:
        return (
            f"if line {self.place.number()} is a title, not the header, "
            "name a field or give --skip-rows (skip_rows)"
        )


class _Split(NamedTuple):
    """A row as one dialect splits it."""

    dialect: Dialect
    cells: list[str]
    lines: int
    place: Place

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def rank(self) -> tuple[int, bool, int]:
        """The right delimiter leaves the fewest quotes unexplained, and makes the most cells.

        A bar is likelier to be part of a name, so it counts only if nothing else splits the row.
        """
        is_weak = len(self.cells) < 2 or self.dialect.delimiter == "|"
        return sum(cell.count('"') for cell in self.cells), is_weak, -len(self.cells)


class HeaderSearch:
    """Tries each delimiter on a file's first rows, until one of them is the header."""

    def __init__(
        self, text: Backlog, decode: Callable[[Window], str], layout: Layout, budget: Budget
    ) -> None:
        self._text, self._decode, self._layout, self._budget = text, decode, layout, budget
        self._is_tsv = format_extension(text.file.name) == "tsv"
        self._is_exact = layout.quoting == "escapes"  # nothing in the file is decoration
        note = None if self._is_exact else _EXCELS_NOTE.fullmatch(next(self._lines(1), ""))
        self._has_note = note is not None
        usual = "\t" if self._is_exact else "\t,;|" if self._is_tsv else ",;\t|"
        self._delimiters = layout.delimiter or (note[1] if note else usual)

    def take(self) -> Header | None:
        """Take the text up to the end of the header. A file of empty rows has none."""
        names, wanted = self._layout.names, self._layout.wanted
        below = islice(self._rows(), max(self._layout.skip_rows, self._has_note), None)
        if names:
            return None if next(below, None) is None else self._given(names)
        rows = (splits for splits in below if not splits or splits[0].filled)
        splits = next(rows, None) if wanted is None else self._first_to_hold(wanted, rows)
        if splits is None:
            return None
        if not splits:
            raise _bad_quote(self._text.place())
        best = self._choose(splits)
        text = b"".join(line.data for line in islice(self._text.lines(), best.lines))
        self._text.drop_lines(best.lines)
        header = self._header(best, text.rstrip(b"\r\n"))
        if wanted is None:
            self._refuse_title(header)
        return header

    def _given(self, names: Sequence[str]) -> Header:
        """Make the header of a file that has none, whose first full row tells the dialect."""
        dialect = Dialect(self._delimiters[0], self._layout.quoting)
        for splits in self._ahead(0) if len(names) > 1 else ():
            if fitting := [split for split in splits if len(split.cells) == len(names)]:
                dialect = self._choose(fitting).dialect
                break
        return self._header(_Split(dialect, list(names), 0, self._text.place()), b"")

    def _header(self, row: _Split, text: bytes) -> Header:
        cells, wanted = row.cells, self._layout.wanted
        named = max((index for index, name in enumerate(cells, 1) if name), default=len(cells))
        variants = set() if self._is_exact else _variants(row, text)
        indexes = None if wanted is None else [_index_of(name, row) for name in wanted]
        names = wanted or cells[:named]
        # Numbers, as pandas names columns, are as likely to be data.
        is_telling = 1 < named <= _MOST_VARIED and any(map(str.isalpha, "".join(cells)))
        in_order = sorted(cells) if text and variants and is_telling else []
        header = Header(
            row.dialect, names, indexes, named, len(cells), variants, in_order, row.place
        )
        for name, count in Counter(names).items():
            if count > 1 and name:
                raise _repeated(name, row.place)
            if count > 1:
                raise Error(f"{row.place}: {count} columns have no name; {header.if_title()}")
        return header

    def _lines(self, most: int, start: int = 0) -> Iterator[str]:
        return map(self._decode, islice(self._text.lines(), start, start + most))

    def _rows(self) -> Iterator[list[_Split]]:
        """Yield each row's splits. It is taken once the next is asked for."""
        while self._text.data or self._text.extend():
            yield (splits := self._splits(0))
            self._text.drop_lines(splits[0].lines if splits else 1)

    def _ahead(self, line: int) -> Iterator[list[_Split]]:
        """Yield the splits of a few rows from `line` on, without taking them."""
        end = line + _SAMPLE_LINES
        while line < end and next(self._lines(1, line), None):
            yield (splits := self._splits(line))
            line += splits[0].lines if splits else 1

    def _splits(self, line: int) -> list[_Split]:
        """Return the ways to split the row at `line`, the likeliest first."""
        splits = (self._split(line, delimiter) for delimiter in self._delimiters)
        return sorted(filter(None, splits), key=lambda split: split.rank)

    def _split(self, line: int, delimiter: str) -> _Split | None:
        first, place = next(self._lines(1, line)), self._text.place()._replace(line=line)
        dialect = Dialect(delimiter, self._layout.quoting, self._is_spaced(first, delimiter))
        self._layout.check_width(dialect.scanner().widest_row(first.encode()), self._budget, place)
        rows = dialect.reader(self._lines(_MOST_LINES, line))
        try:
            cells = next(rows)
        except csv.Error:
            if not dialect.doubts_quotes or "\t" not in first or dialect.ends_in_quotes(first):
                return None
            cells = dialect.bare_cells(first)
        return _Split(dialect, [cell.strip() for cell in cells], rows.line_num, place)

    def _is_spaced(self, line: str, delimiter: str) -> bool:
        """Say whether a row shows spaces after its separators to be no part of the fields."""
        if delimiter.isspace() or f"{delimiter} " not in line:
            return False
        if self._layout.names:  # a value may start with a space, but then its quote comes first
            before, quote, _ = line.partition('"')
            has_quotes = Dialect(delimiter, self._layout.quoting).has_quotes
            return has_quotes and bool(quote) and before.endswith(f"{delimiter} ")
        bare = re.sub('"[^"]*"', '""', line).rstrip(f"{delimiter} \r\n")
        return 0 < bare.count(delimiter) == bare.count(f"{delimiter} ")

    def _first_to_hold(
        self, wanted: Sequence[str], rows: Iterator[list[_Split]]
    ) -> list[_Split] | None:
        fullest: _Split | None = None
        broken: Place | None = None
        for splits in islice(rows, _MOST_TITLES):
            holding = _holding(wanted, splits)
            if not holding and (fullest is None or (splits and splits[0].filled > fullest.filled)):
                holding = _holding(wanted, splits, str.casefold)
            if holding and not self._is_remark(wanted, holding[0]):
                if fullest and fullest.filled >= holding[0].filled:
                    # The field may be missing, and its name one of the values.
                    warn(
                        f"{holding[0].place} is taken for the header, since it holds "
                        f"{wanted[0]!r}; the rows above it, such as {shorten(fullest.cells)}, "
                        "are not read"
                    )
                return holding
            if splits and (fullest is None or splits[0].filled > fullest.filled):
                fullest = splits[0]
            if not splits and fullest is None:
                broken = broken or self._text.place()
        if broken:
            raise _bad_quote(broken)
        if fullest:
            missing = next(name for name in wanted if not _holding([name], [fullest]))
            raise _missing(missing, fullest)
        return None

    def _is_remark(self, wanted: Sequence[str], row: _Split) -> bool:
        """Say whether a row that names the columns is a comment or title above the true header."""
        is_comment = row.cells[0].startswith("#")
        if not is_comment and not row.dialect.is_spaced and _holding(wanted, [row]):
            return False
        for splits in self._ahead(row.lines):
            if not splits or not splits[0].filled or splits[0].cells[0].startswith("#"):
                continue
            for below in _holding(wanted, splits, str.casefold)[:1]:
                is_prose = row.dialect.is_spaced and not below.dialect.is_spaced
                is_moved = _index_of(wanted[0], row) != _index_of(wanted[0], below)
                is_marked = _COMMENT.match(row.cells[0]) or (is_comment and is_moved)
                return bool(is_marked or is_prose or below.filled > row.filled)
            if splits[0].filled > 1:
                break
        return False

    def _choose(self, splits: list[_Split]) -> _Split:
        best, *others = splits
        for split in splits:
            if self._is_tsv and split.dialect.delimiter == "\t" and len(split.cells) > 1:
                return split
        if len(best.cells) > 1 and others and others[0].rank == best.rank:
            raise Error(
                f"{best.place}: the separator could be {best.dialect.delimiter!r} or "
                f"{others[0].dialect.delimiter!r}; give --delimiter"
            )
        return best

    def _refuse_title(self, header: Header) -> None:
        """Fail if a header looks like a comment, or a title over merged cells or wider rows."""
        is_comment = _COMMENT.match(header.names[0])
        if is_comment or "" in header.names[1:]:  # pandas leaves only the first without a name
            fault = "this looks like a comment" if is_comment else "a column has no name"
            raise Error(
                f"{header.place}: {fault}; {header.if_title()}, or else --names with --skip-rows"
            )
        if header.width > 1 or self._is_tsv:
            return
        rows = header.dialect.reader(self._lines(_SAMPLE_LINES), strict=False)
        cells = [row[0] for row in rows if any(row)]
        for other in self._delimiters.replace(header.dialect.delimiter, ""):
            for marks, alike in Counter(cell.count(other) for cell in cells).items():
                if marks and alike > max(len(cells) // 2, 1):
                    raise Error(
                        f"{header.place}: the header has one column, but {other!r} splits the "
                        f"rows below into {marks + 1}; {header.if_title()}, or else --delimiter"
                    )


def _holding(
    wanted: Sequence[str], splits: list[_Split], normalize: Callable[[str], str] = str
) -> list[_Split]:
    names = {normalize(name.strip()) for name in wanted}
    return [split for split in splits if not names.difference(map(normalize, split.cells))]


def _index_of(name: str, row: _Split) -> int:
    """Find a column by its name, or else by that name in any letter case."""
    for normalize in str.strip, lambda text: text.strip().casefold():
        key = normalize(name)
        if found := [index for index, cell in enumerate(row.cells) if normalize(cell) == key]:
            if len(found) > 1:
                raise _repeated(name, row.place)
            return found[0]
    raise _missing(name, row)


def _variants(row: _Split, own: bytes) -> set[bytes]:
    """Return the header as another file may have it. One name is a header only after a BOM."""
    variants = {own}
    if len(row.cells) <= _MOST_VARIED:
        for cells in row.cells, [f'"{cell}"' for cell in row.cells]:
            variants.add(row.dialect.delimiter.join(cells).encode(errors="replace"))
    mark = "\ufeff".encode() * (len(row.cells) == 1)
    return {mark + variant for variant in variants if variant}


def _missing(name: str, row: _Split) -> Error:
    return Error(f"{row.place}: {NoSuchField(name, row.cells)}; if it has no header, give --names")


def _repeated(name: str, place: Place) -> Error:
    return Error(
        f"{place}: the column name {shorten(name)} is repeated; give --names with --skip-rows"
    )


def _bad_quote(place: Place) -> Error:
    return Error(f"{place}: a quote in the header is not closed, or is misplaced; see --quoting")
