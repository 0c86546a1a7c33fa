"""CSV, as spreadsheets and programs write it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Self, cast

from mapreduce.arguments import check_choice, check_integer, check_names
from mapreduce.errors import Error, UsageError, shorten
from mapreduce.inputs.files.windows import MOST_MEASURED, Window
from mapreduce.inputs.formats.csv.backlog import Backlog
from mapreduce.inputs.formats.csv.columns import regular_columns, row_values
from mapreduce.inputs.formats.csv.dialects import QUOTINGS, Dialect, check_delimiter
from mapreduce.inputs.formats.csv.headers import Header, HeaderSearch, Layout
from mapreduce.inputs.formats.csv.rows import Rows
from mapreduce.inputs.formats.fields import NoSuchField
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.kernels.formats.csv_columns import as_dicts
from mapreduce.kernels.text.lines import count_lines
from mapreduce.resources import budget
from mapreduce.storage.store import InputFile, is_url

_BATCH_ROWS = 800  # two batches of dicts stay in the cache, and start no garbage collection


class CsvReader(Reader):
    """Cuts a file into windows of whole rows, which any task can then parse."""

    def __init__(
        self,
        delimiter: str | None = None,
        quoting: str | None = None,
        names: Iterable[str] | None = None,
        skip_rows: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if quoting is not None:
            check_choice("quoting", quoting, QUOTINGS)
        if quoting == "escapes" and names is None:
            raise UsageError("with the quoting 'escapes' a table has no header; give --names")
        self.layout = Layout(
            None if delimiter is None else check_delimiter(delimiter),
            quoting,
            None if names is None else check_names("names", names),
            check_integer("skip_rows", skip_rows, 0, sys.maxsize),
            self.columns if self.field is None else [self.field],
        )
        self._previous: InputFile | None = None
        self._first_header: Header | None = None

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        """Once there are several files of whole rows, learn the header that all must have."""
        if self._first_header is None and not (self.layout.wanted or self.layout.names):
            if self._previous is not None and self._previous != file:
                self._first_header = self._peek_header(self._previous)
            self._previous = None if file.size is None else file  # a pipe is read only once
        return super().for_file(file, takes_text)

    def of_whole_rows(self) -> Self:
        whole = super().of_whole_rows()
        whole.layout = self.layout._replace(wanted=None)
        return whole

    def known_names(self) -> Iterable[str] | None:
        return self._first_header.names if self._first_header else None

    def settings(self) -> object:
        """A lone file's header counts too, so that nothing changes when a second file comes."""
        first = self._first_header or (self._previous and self._peek_header(self._previous))
        return super().settings(), first and list(first.names)

    def can_split(self, file: InputFile) -> bool:
        return False  # only from the start can one tell whether a line end is quoted

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        """Yield windows of whole rows, each with the header."""
        text, header = self._open(file, end, reading)
        if header is None:
            return
        self._compare(header)
        self._check_types(header)
        scanner = header.dialect.scanner()
        enough = 2 * reading.cutter(False, self.field is not None).size
        while True:
            while cut := scanner.find_cut(text.data, enough):
                yield text.take(cut, header)
            if len(text.data) > text.limit:
                raise _overlong(text, header.dialect)
            if not text.extend():
                break
        if text.data:
            yield text.take(len(text.data), header)

    def batches_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Batch]:
        if self.field is None and not reading.takes_arrow:
            windows = chain.from_iterable(map(_in_parts, windows))
        return super().batches_in(windows, reading)

    def parse(self, window: Window, reading: Reading) -> Batch:
        if columns := regular_columns(window, self.types):
            with suppress(ValueError):  # a bad cell, which `Rows` will place
                return columns.batch(self._records(columns.values(), window), reading)
        return self._parse_rows(window, reading)

    def parse_arrow(self, window: Window, reading: Reading) -> Batch:
        batch = self._regular_arrow(window, reading) or super().parse_arrow(window, reading)
        if self._first_header:  # files may have their columns in different orders
            names = list(self._first_header.names)
            return batch._replace(records=[each.select(names) for each in batch.records])
        return batch

    def text(self, window: Window, reading: Reading) -> Text:
        is_text = self.field is not None and not self.types
        if is_text and (columns := regular_columns(window, None)):
            return columns.lines(reading)
        return self.parse(window, reading)

    def _regular_arrow(self, window: Window, reading: Reading) -> Batch | None:
        if columns := regular_columns(window, self.types):
            with suppress(ValueError, ArithmeticError):  # also a value that Arrow cannot hold
                return columns.batch(columns.record_batches(), reading)
        return None

    def _parse_rows(self, window: Window, reading: Reading) -> Batch:
        header = cast(Header, window.header)
        if len(window.data) > reading.budget.record // 16:  # or no row can have too many cells
            width = header.dialect.scanner().widest_row(window.data)
            self.layout.check_width(width, reading.budget, window.place(0))
        lines = self.lines(window, keep_ends=True)
        rows = Rows(window, header, lines, reading, self.skip_bad)
        records = self._records(row_values(rows, header, self.types), window)
        return Batch(records, window.place, window, rows.positions)

    def _records(self, columns: list[list[Any]], window: Window) -> list[Any]:
        names = cast(Header, window.header).names
        return as_dicts(names, columns) if self.field is None else columns[0]

    def _check_types(self, header: Header) -> None:
        for name in self.types or ():
            if name not in header.names:
                raise Error(f"{header.place}: in types, {NoSuchField(name, header.names)}")

    def _open(self, file: InputFile, end: int, reading: Reading) -> tuple[Backlog, Header | None]:
        # A reader that can split maps a plain file, and copies none of it. A URL is streamed.
        lines = Reader(self.encoding, self.errors, self.field)
        windows = super().windows if is_url(file.path) else lines.windows
        text = Backlog(file, windows(file, 0, end, reading), reading.budget.record)
        return text, HeaderSearch(text, self.decode, self.layout, reading.budget).take()

    def _peek_header(self, file: InputFile) -> Header | None:
        no_codec: Any = None
        reading = Reading(budget.divide(2 * budget.LEAST, 1), None, no_codec, lambda _: None)
        with suppress(Error):  # the task that reads the file reports its faults
            return self._open(file, file.size or 0, reading)[1]
        return None

    def _compare(self, header: Header) -> None:
        first = self._first_header
        if first and set(first.names) != set(header.names):
            raise Error(
                f"{header.place}: the columns are {shorten(header.names)}, but those of "
                f"{first.place.file.name} are {shorten(first.names)}; name the field or columns "
                "to read, or give --names if a file has no header"
            )


def _in_parts(window: Window) -> Iterator[Window]:
    """Cut a window into smaller ones of about `_BATCH_ROWS` rows."""
    data, file, offset, lines, header = window
    scanner = cast(Header, header).dialect.scanner()
    enough = len(data) // (count_lines(data) // _BATCH_ROWS + 1)
    while data:
        part = data[: scanner.find_cut(data, enough) or None] if len(data) > enough else data
        yield Window(part, file, offset, lines, header)
        data, offset = data[len(part) :], offset + len(part)
        lines = cast(int, lines) + count_lines(part)


def _overlong(text: Backlog, dialect: Dialect) -> Error:
    """Read on to the end of the row that fills `text`, to learn the budget that it needs."""
    size, find_cut = len(text.data), dialect.scanner().find_cut
    advice = dialect.advice(str(text.data[:4096], "utf-8", "replace"))
    is_closed = find_cut(b"".join([text.data, b"\n"]), 0)  # a last line may have no end
    while not is_closed and size <= MOST_MEASURED:
        if (window := next(text.windows, None)) is None:
            return Error(f"{text.place()}: a quote is not closed; {advice}")
        size += len(window.data)
        is_closed = find_cut(b"".join([b'"', window.data, b"\n"]), 0)
    return Error(f"{text.place()}: a quote is not closed, or else {budget.explain_too_large(size)}")
