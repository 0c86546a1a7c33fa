"""CSV, as spreadsheets and programs write it."""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

from mapreduce.budget import explain_too_large
from mapreduce.errors import Error, UsageError, check_whole, shorten
from mapreduce.inputs.readers import NoSuchField, Reader
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.windows import Window
from mapreduce.kernels.text import count_lines, find_row_cut
from mapreduce.sizes import KIB
from mapreduce.storage.compression import format_extension
from mapreduce.storage.store import InputFile

_HEAD_BYTES = 64 * KIB  # the header must start within this much
# The module's limit is global, and the budget already bounds a field.
csv.field_size_limit(sys.maxsize)


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    width: int  # with the unnamed columns that a spreadsheet leaves at the end
    lines: int  # up to its end


class CsvReader(Reader):
    def __init__(self, delimiter: str | None = None, skip_rows: int = 0, **options: Any) -> None:
        super().__init__(**options)
        check_whole("skip_rows", skip_rows, 0)
        usable = [None, *set(map(chr, range(1, 128))) - set('"\r\n')]
        if delimiter not in usable:
            raise UsageError(f"delimiter must be one ASCII character, not {shorten(delimiter)}")
        self.delimiter, self.skip_rows = delimiter, skip_rows

    def can_split(self, file: InputFile) -> bool:
        return False  # only from the start can one tell whether a line end is quoted

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        """Yield windows of whole rows, each with the header."""
        header, held, tried = None, None, 0
        for window in super().windows(file, start, end, reading):
            held = _joined(held, window)
            # Looking again only once the text has doubled keeps a long row linear.
            if len(held.data) < (2 * tried if header else max(_HEAD_BYTES, 2 * tried)):
                continue
            header = header or self._find_header(held, is_whole=False)
            cut = find_row_cut(held.data, ord(header.delimiter)) if header else 0
            if cut:
                yield held._replace(data=held.data[:cut], header=header)
                held = _after(held, cut)
            tried = len(held.data) if held else 0
            if held and tried > reading.budget.record:
                why = explain_too_large(2 * tried)
                raise Error(f"{held.place(0)}: a quote is not closed, or else {why}")
        if held and (header := header or self._find_header(held, is_whole=True)):
            yield held._replace(header=header)

    def _find_header(self, head: Window, is_whole: bool) -> Header | None:
        """Return the header; the delimiter is the one that splits it into the most columns."""
        lines = self.lines(head, keep_ends=True)
        above, delimiters = self.skip_rows, self.delimiter or ",;\t"
        if format_extension(head.file.name) == "tsv" and not self.delimiter:
            delimiters = "\t,;"
        if lines[0].startswith("sep=") and len(lines[0].rstrip("\r\n")) == 5:  # Excel's own note
            lines[0], above, delimiters = "\n", above or 1, self.delimiter or lines[0][4]
        rows = [row for mark in delimiters for row in _first_rows(lines, mark, above)]
        found = [row for row in rows if self.field is None or self.field in row.names]
        if not found:
            return self._no_header(head, rows, is_whole, "".join(lines[above:]))
        found.sort(key=lambda row: (row.lines, -row.width))
        best = found[0]
        place = head.place(best.lines - 1)
        if best.width > 1 and any(row[2:] == best[2:] for row in found[1:]):
            raise Error(f"{place}: the header has more than one kind of separator; give delimiter")
        for name, count in Counter(best.names).items():
            if count > 1 and (name or self.field is None):
                raise Error(f"{place}: the column name {name!r} is repeated")
        return best

    def _no_header(self, head: Window, rows: list[Header], is_whole: bool, text: str) -> None:
        if self.field is not None and rows:
            widest = min(rows, key=lambda row: (-row.width, row.lines))
            raise Error(f"{head.file.name}: {NoSuchField(self.field, widest.names)}")
        if is_whole and text.strip(',; \t\r\n"'):
            raise Error(f"{head.place(self.skip_rows)}: a quote in the header is not closed")

    def parse(self, window: Window, reading: Reading) -> Batch:
        header = cast(Header, window.header)
        names, count = header.names, len(header.names)
        column = None if self.field is None else names.index(self.field)
        records, positions = [], []
        for position, row in self._rows(window, header, reading):
            if len(row) == count or (count < len(row) <= header.width and not any(row[count:])):
                records.append(row[column] if column is not None else dict(zip(names, row)))  # noqa: B905
                positions.append(position)
            else:
                reading.skips.add(window.place(position), _ragged(row, header), self.skip_bad)
        return Batch(records, window.place, positions)

    def _rows(
        self, window: Window, header: Header, reading: Reading
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty, with its line in the window."""
        first = position = max(header.lines - (window.lines_before or 0), 0)
        lines = self.lines(window, keep_ends=True)
        rows = csv.reader(lines[first:], delimiter=header.delimiter, strict=True)
        while position < len(lines):
            try:
                for row in rows:
                    if any(row) and (len(row) > 1 or not row[0].isspace()):
                        yield position, row
                    position = first + rows.line_num
            except csv.Error as error:
                reason = f"a quote is not closed, or is misplaced ({error}): "
                reason += shorten(lines[position])
                if first + rows.line_num > position + 1:  # skipping would drop the rows it took in
                    raise Error(f"{window.place(position)}: {reason}") from None
                reading.skips.add(window.place(position), reason, self.skip_bad)
                position += 1


def _first_rows(lines: list[str], delimiter: str, above: int) -> Iterator[Header]:
    """Yield the rows that could be the header under one delimiter."""
    rows = csv.reader(lines, delimiter=delimiter, strict=True)
    read = number = 0
    while rows.line_num < len(lines) and read <= _HEAD_BYTES:
        with suppress(csv.Error):
            row = next(rows)
            if number >= above and "".join(row).strip(",; \t"):
                named = max(index for index, name in enumerate(row) if name) + 1
                yield Header(delimiter, row[:named], len(row), rows.line_num)
                read += sum(map(len, row)) + len(row)
        number += 1


def _ragged(row: list[str], header: Header) -> str:
    reason = f"{len(row)} fields, where the header has {len(header.names)}: {shorten(row)}"
    if len(row) > len(header.names):
        reason += f"; if line {header.lines} is a title, not the header, give skip_rows"
    return reason


def _joined(first: Window | None, second: Window) -> Window:
    return first._replace(data=memoryview(b"".join([first.data, second.data]))) if first else second


def _after(window: Window, cut: int) -> Window | None:
    if cut == len(window.data):
        return None
    lines = (window.lines_before or 0) + count_lines(window.data[:cut])
    return Window(window.data[cut:], window.file, window.offset + cut, lines)
