"""Readers turn one file format into records. Here are their base, and the two for plain text."""

import codecs
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, AnyStr, ClassVar

from mapreduce.budget import explain_too_large
from mapreduce.errors import Error, UsageError, check_choice, check_whole, shorten
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.inputs.streams import Lookahead, decompressed, stored_chunks, transcoded, undecodable
from mapreduce.inputs.windows import MOST_MEASURED, Window
from mapreduce.kernels.text import count_lines, split_lines
from mapreduce.storage import store_of
from mapreduce.storage.compression import compression_of, sniff
from mapreduce.storage.store import Bytes, InputFile

_NAMED_FIELDS = 30


class Reader:
    """Reads text in windows of lines; a subclass says what records a window holds."""

    is_text: ClassVar[bool] = False  # a job that takes bare text may have the windows as they are
    can_spool: ClassVar[bool] = True  # windows can be parsed apart from each other
    libraries: ClassVar[int] = 0  # the memory of what a worker has to load
    has_large_windows: ClassVar[bool] = False  # it may unpack much at once, as an archive may

    def __init__(
        self,
        encoding: str | None = None,
        errors: str = "strict",
        field: str | None = None,
        skip_bad: int = 0,
    ) -> None:
        check_choice("errors", errors, ("strict", "replace"))
        skip_bad = check_whole("skip_bad", skip_bad, 0)
        if not isinstance(field, str | None) or re.search("[\ud800-\udfff]", field or ""):
            raise UsageError(f"field must be a name, not {shorten(field)}")
        self.encoding, self.errors = _unless_utf8(encoding), errors
        self.field, self.skip_bad = field, skip_bad

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        """Return the reader for one file, or refuse the file before work starts."""
        if file.name[-8:].lower() == ".parquet":
            raise UsageError(
                f"{file.name} is Parquet, not text; name the --field to read, "
                "or use --input-format parquet or mr.parquet"
            )
        return self

    def is_plain(self, file: InputFile) -> bool:
        """Say whether the text lies in the file as it is, where it can be read again."""
        return file.size is not None and not self.encoding and not compression_of(file.name)

    def can_split(self, file: InputFile) -> bool:
        """Say whether a task can start reading anywhere in the file."""
        return self.is_plain(file)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        cutter = reading.cutter(self.is_text, has_field=self.field is not None)
        if self.can_split(file):
            for window in cutter.of_range(file, start, end):
                yield window
                reading.advance(len(window.data))
        else:
            yield from cutter.of_stream(file, Lookahead(self._chunks(file, reading)).peek)
        store_of(file.path).confirm(file)

    def _chunks(self, file: InputFile, reading: Reading) -> Iterator[Bytes]:
        chunks = stored_chunks(file, reading.budget, reading.advance)
        if compression := compression_of(file.name):
            chunks = decompressed(chunks, compression, reading.budget)
        return transcoded(chunks, self.encoding, self.errors) if self.encoding else chunks

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        return (self.parse(window, reading) for window in self.windows(file, start, end, reading))

    def texts(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Text]:
        return (self.text(window, reading) for window in self.windows(file, start, end, reading))

    def parse(self, window: Window, reading: Reading) -> Batch:
        raise NotImplementedError

    def text(self, window: Window, reading: Reading) -> Text:
        """Parse for a job that takes bare text. A subclass may know a way that makes no records."""
        return self.parse(window, reading)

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
            place = window.place(count_lines(window.data[: error.start]))
            reason = undecodable(window.offset + error.start, "UTF-8", error)
            if window.offset == 0 and (packed := sniff(window.data)):
                reason = f"this looks like {packed}"
            raise Error(f"{place}: {reason}") from None


class TextReader(Reader):
    is_text = True

    def parse(self, window: Window, reading: Reading) -> Batch:
        return Batch(self.lines(window), window.place, window)


class WholeFileReader(Reader):
    can_spool = False

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        super().for_file(file, takes_text)
        return self._as_text if takes_text else self

    @cached_property
    def _as_text(self) -> Reader:
        return TextReader(self.encoding, self.errors)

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
        return Batch([(name, text)], lambda _: name, 0)


def _too_large(file: InputFile, size: int) -> Error:
    place = f"{file.name}, which is read whole; mr.text reads lines"
    return Error(f"{explain_too_large(size)}\nat {place}")


def unify_line_ends[AnyStr: (bytes, str)](text: AnyStr) -> AnyStr:
    cr, lf = ("\r", "\n") if isinstance(text, str) else (b"\r", b"\n")
    return text.replace(cr + lf, lf).replace(cr, lf) if cr in text else text


class NoSuchField(Exception):
    def __init__(self, field: str, names: Collection[str]) -> None:
        listed = ", ".join(map(shorten, islice(names, _NAMED_FIELDS))) or "none"
        if len(names) > _NAMED_FIELDS:
            listed += f" and {len(names) - _NAMED_FIELDS} more"
        super().__init__(f"there is no field {field!r}; the fields are: {listed}")


def first_step(field: str, names: Collection[str]) -> tuple[str, str | None]:
    """Split a dotted field into one of `names` and the rest. A name may have dots itself."""
    name = field
    while name not in names:
        name, dot, _ = name.rpartition(".")
        if not dot:
            raise NoSuchField(field, names)
    return name, None if name == field else field[len(name) + 1 :]


def field_of(record: Any, field: str) -> Any:
    """Return a record's field. All that lies inside a null is null."""
    name, rest = first_step(field, record if isinstance(record, dict) else ())
    value = record[name]
    return value if rest is None or value is None else field_of(value, rest)


def _unless_utf8(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)  # refuses codecs that are not for text, such as hex
    except LookupError, TypeError, ValueError:
        raise UsageError(
            f"no encoding is named {shorten(encoding)}; try cp1252 or utf-16"
        ) from None
    return None if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig") else encoding
