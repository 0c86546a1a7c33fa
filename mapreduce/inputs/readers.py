"""Readers turn one file format into records. Here are their base, and the two for plain text."""

import codecs
from collections.abc import Iterator
from typing import Any, ClassVar

from mapreduce.budget import explain_too_large
from mapreduce.errors import Error, UsageError, check_choice, check_whole, shorten
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.streams import Lookahead, decompressed, stored_chunks, transcoded, undecodable
from mapreduce.inputs.windows import Window
from mapreduce.kernels.text import count_lines, split_lines
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import InputFile


class Reader:
    """Reads text in windows of lines; a subclass says what records a window holds."""

    is_text: ClassVar[bool] = False  # a job that takes bare text may have the windows as they are
    can_spool: ClassVar[bool] = True  # windows can be parsed apart from each other
    libraries: ClassVar[int] = 0  # the memory of what a worker has to load

    def __init__(
        self,
        encoding: str | None = None,
        errors: str = "strict",
        field: str | None = None,
        skip_bad: int = 0,
    ) -> None:
        check_choice("errors", errors, ("strict", "replace"))
        check_whole("skip_bad", skip_bad, 0)
        if not isinstance(field, str | None):
            raise UsageError(f"field must be a name, not {shorten(field)}")
        self.encoding, self.errors = _unless_utf8(encoding), errors
        self.field, self.skip_bad = field, skip_bad

    def for_file(self, file: InputFile, takes_text: bool) -> "Reader":
        return self

    def can_split(self, file: InputFile) -> bool:
        """Say whether a task can start reading anywhere in the file."""
        return file.size is not None and not self.encoding and not compression_of(file.name)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        cutter = reading.cutter(self.is_text)
        if self.can_split(file):
            for window in cutter.of_range(file, start, end):
                yield window
                reading.advance(len(window.data))
            return
        chunks = stored_chunks(file, reading.budget, reading.advance)
        if compression := compression_of(file.name):
            chunks = decompressed(chunks, compression, file.name, reading.budget)
        if self.encoding:
            chunks = transcoded(chunks, self.encoding, self.errors, file.name)
        yield from cutter.of_stream(file, Lookahead(chunks).peek)

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        return (self.parse(window, reading) for window in self.windows(file, start, end, reading))

    def parse(self, window: Window, reading: Reading) -> Batch:
        raise NotImplementedError

    def lines(self, window: Window, keep_ends: bool = False) -> list[str]:
        try:
            lines: list[str] = split_lines(window.data, self.errors, keep_ends)
        except UnicodeDecodeError:
            self.decode(window)  # which fails too, and knows where
            raise
        return lines

    def decode(self, window: Window) -> str:
        try:
            return str(window.data, "utf-8", self.errors)
        except UnicodeDecodeError as error:
            line = window.place(count_lines(window.data[: error.start]))
            raise undecodable(
                f"{line}, byte {window.offset + error.start}", "UTF-8", error
            ) from None


class TextReader(Reader):
    is_text = True

    def parse(self, window: Window, reading: Reading) -> Batch:
        return Batch(self.lines(window), window.place)


class WholeFileReader(Reader):
    can_spool = False

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        return TextReader(self.encoding, self.errors) if takes_text else self

    def can_split(self, file: InputFile) -> bool:
        return False

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        """Yield the file as one window, even if it is empty."""
        parts, size = [], 0
        for window in super().windows(file, start, end, reading):
            parts.append(bytes(window.data))
            size += len(window.data)
            if size > reading.budget.record:
                why = explain_too_large(max(size, file.size or 0))
                raise Error(f"{why}\nat {file.name}, which is read whole; mr.text reads lines")
        yield Window(memoryview(b"".join(parts)), file, 0, 0)

    def parse(self, window: Window, reading: Reading) -> Batch:
        name, text = window.file.name, unify_line_ends(self.decode(window))
        return Batch([(name, text)], lambda _: name)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class NoSuchField(Exception):
    def __init__(self, field: str, names: Any) -> None:
        listed = ", ".join(map(shorten, list(names)[:30])) or "none"
        super().__init__(f"there is no field {field!r}; the fields are: {listed}")


def field_of(record: Any, field: str) -> Any:
    """Return a record's field. Dots lead into nested ones, unless a name has them itself."""
    if not isinstance(record, dict):
        raise NoSuchField(field, ())
    if field in record:
        return record[field]
    name, dot, rest = field.partition(".")
    if not dot or name not in record:
        raise NoSuchField(field, record)
    return None if record[name] is None else field_of(record[name], rest)


def _unless_utf8(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)  # refuses codecs that are not for text, such as hex
    except (LookupError, TypeError):
        raise UsageError(
            f"no encoding is named {shorten(encoding)}; try cp1252 or utf-16"
        ) from None
    return None if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig") else encoding
