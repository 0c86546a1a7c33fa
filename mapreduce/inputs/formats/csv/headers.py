"""Finds a CSV file's header, below whatever a spreadsheet put above it, and its delimiter."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from mapreduce.errors import Error, shorten, warn
from mapreduce.inputs.fields import NoSuchField
from mapreduce.inputs.formats.csv.rows import Backlog, csv
from mapreduce.inputs.windows import Place, Window
from mapreduce.storage.compression import format_extension

DELIMITER = re.compile(r'(?!["\r\n])[\x01-\x7f]')
_EXCELS_NOTE = re.compile(rf'"?sep=({DELIMITER.pattern})"?\s*')
_MOST_TITLES = 1000  # rows that are searched for a field, so that a misspelt one fails soon
_MOST_LINES = 1000  # of one row, so that a title's stray quote does not take in the file
_SAMPLE_LINES = 20


class Header(NamedTuple):
    delimiter: str
    names: list[str]  # if one field is read, the others' are a space, which no name can be
    width: int  # with the unnamed columns that a spreadsheet leaves at the end
    place: Place

    def if_title(self) -> str:
        return (
            f"if line {self.place.number()} is a title, not the header, "
            "name a field or give mr.csv skip_rows"
        )


class _Split(NamedTuple):
    """A row as one delimiter splits it."""

    delimiter: str
    cells: list[str]
    lines: int
    place: Place

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def doubt(self) -> tuple[int, int]:
        """The right delimiter leaves the fewest quotes unexplained, and makes the most cells."""
        return sum(cell.count('"') for cell in self.cells), -len(self.cells)


class HeaderSearch:
    def __init__(
        self, text: Backlog, decode: Callable[[Window], str], delimiter: str | None
    ) -> None:
        self._text, self._decode = text, decode
        self._is_tsv = format_extension(text.file.name) == "tsv"
        note = _EXCELS_NOTE.fullmatch(next(self._lines(1), ""))
        self._has_note = note is not None
        self._delimiters = delimiter or (note[1] if note else "\t,;" if self._is_tsv else ",;\t")

    def take(self, field: str | None, skip_rows: int) -> Header | None:
        """Take the text up to the end of the header. A file of empty rows has none."""
        below = islice(self._rows(), max(skip_rows, self._has_note), None)
        rows = (splits for splits in below if not splits or splits[0].filled)
        splits = next(rows, None) if field is None else self._first_to_hold(field, rows)
        if splits is None:
            return None
        if not splits:
            raise _bad_quote(self._text.place())
        best = self._choose(splits)
        self._text.drop_lines(best.lines)
        named = max(index for index, name in enumerate(best.cells, 1) if name)
        header = Header(best.delimiter, best.cells[:named], len(best.cells), best.place)
        _refuse_repeats(header, field)
        if field is None and header.width == 1 and not self._is_tsv:
            self._refuse_title(header)
        if field is not None:  # every task gets the header, and a table may be very wide
            header.names[:] = (name if name == field.strip() else " " for name in header.names)
        return header

    def _lines(self, most: int) -> Iterator[str]:
        return map(self._decode, islice(self._text.lines(), most))

    def _rows(self) -> Iterator[list[_Split]]:
        """Yield each row's splits, the likeliest first. It is taken once the next is asked for."""
        while self._text.data or self._text.extend():
            splits = []
            for delimiter in self._delimiters:
                rows = csv.reader(self._lines(_MOST_LINES), delimiter=delimiter, strict=True)
                with suppress(csv.Error):
                    cells = [cell.strip() for cell in next(rows)]
                    splits.append(_Split(delimiter, cells, rows.line_num, self._text.place()))
            splits.sort(key=lambda split: split.doubt)
            yield splits
            self._text.drop_lines(splits[0].lines if splits else 1)

    def _first_to_hold(self, field: str, rows: Iterator[list[_Split]]) -> list[_Split] | None:
        fullest: _Split | None = None
        broken: Place | None = None
        for splits in islice(rows, _MOST_TITLES):
            if holding := [split for split in splits if field.strip() in split.cells]:
                if fullest and fullest.filled >= holding[0].filled:
                    # The field may be missing, and its name one of the values.
                    warn(
                        f"{holding[0].place} is taken for the header, since it holds {field!r}; "
                        f"the rows above it, such as {shorten(fullest.cells)}, are not read"
                    )
                return holding
            if splits and (fullest is None or splits[0].filled > fullest.filled):
                fullest = splits[0]
            if not splits and fullest is None:
                broken = broken or self._text.place()
        if broken:
            raise _bad_quote(broken)
        if fullest:
            raise Error(f"{fullest.place}: {NoSuchField(field, fullest.cells)}")
        return None

    def _choose(self, splits: list[_Split]) -> _Split:
        best, *others = splits
        for split in splits:
            if self._is_tsv and split.delimiter == "\t" and len(split.cells) > 1:
                return split
        if len(best.cells) > 1 and others and others[0].doubt == best.doubt:
            raise Error(
                f"{best.place}: the separator could be {best.delimiter!r} or "
                f"{others[0].delimiter!r}; give mr.csv the delimiter"
            )
        return best

    def _refuse_title(self, header: Header) -> None:
        """Fail if most rows under a header of one column look like those of a wider table."""
        rows = csv.reader(self._lines(_SAMPLE_LINES), delimiter=header.delimiter)
        cells = [row[0] for row in rows if any(row)]
        for other in self._delimiters.replace(header.delimiter, ""):
            for marks, alike in Counter(cell.count(other) for cell in cells).items():
                if marks and alike > max(len(cells) // 2, 1):
                    raise Error(
                        f"{header.place}: the header has one column, but {other!r} splits the "
                        f"rows below into {marks + 1}; {header.if_title()}, or else the delimiter"
                    )


def _bad_quote(place: Place) -> Error:
    return Error(f"{place}: a quote in the header is not closed, or is misplaced")


def _refuse_repeats(header: Header, field: str | None) -> None:
    for name, count in Counter(header.names).items():
        if count > 1 and name:
            raise Error(f"{header.place}: the column name {shorten(name)} is repeated")
        if count > 1 and field is None:
            raise Error(f"{header.place}: {count} columns have no name; {header.if_title()}")
