"""CSV, as spreadsheets and programs write it."""

import sys
from collections.abc import Iterator
from typing import Any, cast

from mapreduce.budget import explain_too_large
from mapreduce.errors import Error, UsageError, check_whole, shorten
from mapreduce.inputs import arrow
from mapreduce.inputs.formats.csv.headers import DELIMITER, Header, HeaderSearch
from mapreduce.inputs.formats.csv.rows import Backlog, csv
from mapreduce.inputs.readers import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.inputs.windows import MOST_MEASURED, Window
from mapreduce.kernels.text import find_row_cut
from mapreduce.storage.store import InputFile


class CsvReader(Reader):
    def __init__(self, delimiter: str | None = None, skip_rows: int = 0, **options: Any) -> None:
        super().__init__(**options)
        skip_rows = check_whole("skip_rows", skip_rows, 0, sys.maxsize)
        if not (delimiter is None or (type(delimiter) is str and DELIMITER.fullmatch(delimiter))):
            raise UsageError(f"delimiter must be one ASCII character, not {shorten(delimiter)}")
        self.delimiter, self.skip_rows = delimiter, skip_rows

    def can_split(self, file: InputFile) -> bool:
        return False  # only from the start can one tell whether a line end is quoted

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        """Yield windows of whole rows, each with the header."""
        text = Backlog(file, super().windows(file, start, end, reading), reading.budget.record)
        header = HeaderSearch(text, self.decode, self.delimiter).take(self.field, self.skip_rows)
        if header is None:
            return
        mark = ord(header.delimiter)
        while True:
            if cut := find_row_cut(text.data, mark):
                yield text.take(cut, header)
            if len(text.data) > text.limit:
                raise _overlong(text, mark)
            if not text.extend():
                break
        if text.data:
            yield text.take(len(text.data), header)

    def parse(self, window: Window, reading: Reading) -> Batch:
        header = cast(Header, window.header)
        names, named, width = header.names, len(header.names), header.width
        column = None if self.field is None else names.index(self.field.strip())
        records, positions = [], []
        for position, row in self._rows(window, header, reading):
            # Only whole rows would lose what stands in a column that has no name.
            if named <= len(row) <= width and (column is not None or not any(row[named:])):
                records.append(dict(zip(names, row)) if column is None else row[column])  # noqa: B905
                positions.append(position)
            else:
                reading.skips.add(window.place(position), self._ragged(row, header), self.skip_bad)
        return Batch(records, window.place, window, positions)

    def text(self, window: Window, reading: Reading) -> Text:
        """Leave a window of regular rows to pyarrow, which is the faster parser by far."""
        header = cast(Header, window.header)
        reading.parsed += len(window.data)
        if self.field is not None and _suits_arrow(window, reading):
            column = header.names.index(self.field.strip())
            lines = arrow.csv_column(window.data, header.delimiter, header.width, column)
            if lines is not None:
                return lines
        return self.parse(window, reading)

    def _rows(
        self, window: Window, header: Header, reading: Reading
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty, with its line in the window."""
        lines, position = self.lines(window, keep_ends=True), 0
        delimiter, width = header.delimiter, header.width
        rows = csv.reader(lines, delimiter=delimiter, strict=True)
        while position < len(lines):
            try:
                for row in rows:
                    if any(row) and (len(row) > 1 or width == 1 or not row[0].isspace()):
                        yield position, row
                    position = rows.line_num
            except csv.Error:
                place = window.place(position)
                reason = f"a quote is not closed, or is misplaced: {shorten(lines[position])}"
                if _runs_on(lines[position : position + 2], delimiter):
                    raise Error(f"{place}: {reason}; no later row can be told apart") from None
                reading.skips.add(place, reason, self.skip_bad)
                position += 1

    def _ragged(self, row: list[str], header: Header) -> str:
        reason = f"the header has {len(header.names)} fields, this row {len(row)}: {shorten(row)}"
        return reason if self.field is not None else f"{reason}; {header.if_title()}"


def _suits_arrow(window: Window, reading: Reading) -> bool:
    """Say whether loading pyarrow repays its time, and fits in what a task leaves unused."""
    budget = reading.budget
    return (
        max(window.file.size or 0, window.offset, reading.parsed) >= budget.in_process
        and budget.working - budget.table - budget.half_collector >= arrow.MEMORY
        and len(window.data) <= arrow.LARGEST_WINDOW
        and arrow.is_installed()
    )


def _runs_on(lines: list[str], delimiter: str) -> bool:
    """Say whether the first line ends inside a quote, and so takes in the second."""
    rows = csv.reader(lines, delimiter=delimiter)
    next(rows)
    return bool(rows.line_num > 1)


def _overlong(text: Backlog, mark: int) -> Error:
    """Read on to the end of the row that fills `text`, to learn the budget that it needs."""
    size = len(text.data)
    is_closed = find_row_cut(b"".join([text.data, b"\n"]), mark)  # a last line may have no end
    while not is_closed and size <= MOST_MEASURED:
        if (window := next(text.windows, None)) is None:
            return Error(f"{text.place()}: a quote is not closed")
        size += len(window.data)
        is_closed = find_row_cut(b"".join([b'"', window.data, b"\n"]), mark)
    return Error(f"{text.place()}: a quote is not closed, or else {explain_too_large(size)}")
