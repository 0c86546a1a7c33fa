"""Plain text: a record for each line, or for each file."""

import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, AnyStr

from mapreduce.arguments import check_integer
from mapreduce.errors import Error
from mapreduce.inputs.files.windows import MOST_MEASURED, Cutter, Window
from mapreduce.inputs.formats.reader import Reader, starts_packed
from mapreduce.inputs.places import Position
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.kernels.text.lines import count_lines, split_lines
from mapreduce.resources.budget import explain_too_large
from mapreduce.storage.store import InputFile
lazy from mapreduce.inputs.formats.record_batches import of_columns


class TextReader(Reader):
    """Makes a record of each line."""

    is_text = True
    has_fields = False

    def __init__(self, *, skip_rows: int = 0, **options: Any) -> None:
        super().__init__(**options)
        self.skip_rows = check_integer("skip_rows", skip_rows, 0, sys.maxsize)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        if self.skip_rows and self.can_split(file) and not starts_packed(file):
            start = max(start, _offset_of_line(file, self.skip_rows, reading.cutter(True, False)))
            return super().windows(file, start, end, reading) if start < end else iter(())
        windows = super().windows(file, start, end, reading)
        return _without_lines(windows, self.skip_rows) if self.skip_rows else windows

    def parse(self, window: Window, reading: Reading) -> Batch:
        return Batch(self.lines(window), window.place, window)

    def parse_arrow(self, window: Window, reading: Reading) -> Batch:
        return Batch([of_columns([self.lines(window)], {"text": str})], window.place, window)


@lru_cache(maxsize=1)  # each segment of the file asks
def _offset_of_line(file: InputFile, line: int, cutter: Cutter) -> int:
    size = file.size or 0
    rest = _without_lines(cutter.of_range(file, 0, size), line)
    return next((window.offset for window in rest), size)


def _without_lines(windows: Iterator[Window], count: int) -> Iterator[Window]:
    left = count
    for window in windows:
        if (lines := count_lines(window.data)) < left:
            left -= lines
            continue
        size = sum(map(len, split_lines(window.data, None, True)[:left]))
        if data := window.data[size:]:
            yield window._replace(data=data, offset=window.offset + size, lines_before=count)
        yield from windows


class WholeFileReader(Reader):
    """Makes one record of each file: its name and its text."""

    can_spool = False
    has_fields = False

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        super().for_file(file, takes_text)
        return self._as_text if takes_text else self

    @cached_property
    def _as_text(self) -> Reader:
        return TextReader(encoding=self.encoding, errors=self.errors)

    def can_split(self, file: InputFile) -> bool:
        return False

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        """Yield the file as one window, even if it is empty."""
        limit, parts, size = reading.budget.record, [], 0
        if self.is_plain(file) and end > limit:
            raise _too_large(file, end)
        for window in super().windows(file, start, end, reading):
            size += len(window.data)
            if size <= limit:
                parts.append(bytes(window.data))
            elif size > MOST_MEASURED:
                break
        if size > limit:
            raise _too_large(file, size)
        yield Window(memoryview(b"".join(parts)), file, 0, 0)

    def parse(self, window: Window, reading: Reading) -> Batch:
        name, text = window.file.name, unify_line_ends(self.decode(window))
        return Batch([(name, text)], lambda _: Position(name), 0)

    def parse_arrow(self, window: Window, reading: Reading) -> Batch:
        batch = self.parse(window, reading)
        [(name, text)] = batch.records
        name = name.encode(errors="backslashreplace").decode()  # Arrow holds only valid Unicode
        return batch._replace(records=[of_columns([[name], [text]], {"path": str, "text": str})])


def _too_large(file: InputFile, size: int) -> Error:
    place = f"{file.name}, which is read whole; mr.text reads lines"
    return Error(f"{explain_too_large(size)}\nat {place}")


def unify_line_ends[AnyStr: (bytes, str)](text: AnyStr) -> AnyStr:
    cr, lf = ("\r", "\n") if isinstance(text, str) else (b"\r", b"\n")
    return text.replace(cr + lf, lf).replace(cr, lf) if cr in text else text
