"""The base of the readers, each of which turns one file format into records."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self
lazy from copy import copy

from mapreduce.arguments import check_choice, check_integer, check_names
from mapreduce.errors import Error, UsageError, shorten
from mapreduce.inputs.files.windows import Cutter, Window
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.kernels.text.lines import count_lines, split_lines
from mapreduce.storage import store_of
from mapreduce.storage.compression import HEAD_BYTES, hinted_compression, is_packed, sniff
from mapreduce.storage.store import Bytes, InputFile
lazy from mapreduce.inputs.files.streams import (
    Lookahead,
    stored_chunks,
    transcoded,
    undecodable,
    unless_archive,
    unpacked,
)
lazy from mapreduce.inputs.formats.cell_types import check_types
lazy from mapreduce.inputs.formats.record_batches import from_rows
lazy from mapreduce.inputs.formats.swelling import admitted
lazy from mapreduce.kernels.formats.swelling import size_as_str
lazy from mapreduce.storage.members import is_sequential


class Reader:
    """Reads text in windows of lines; a subclass says what records a window holds."""

    is_text: ClassVar[bool] = False  # a job that takes bare text may have the windows as they are
    has_fields: bool = True  # its records are rows
    adds_folders: ClassVar[bool] = False  # it sees to the fields of `name=value` folders itself
    can_spool: bool = True  # windows can be parsed apart from each other
    libraries: int = 0  # the memory of what a worker has to load
    has_large_windows: bool = False  # it may unpack much at once, as an archive may

    def __init__(
        self,
        encoding: str | None = None,
        errors: str = "strict",
        field: str | None = None,
        skip_bad: int = 0,
        columns: Iterable[str] | None = None,
        types: Mapping[str, type] | None = None,
    ) -> None:
        check_choice("errors", errors, ("strict", "replace"))
        skip_bad = check_integer("skip_bad", skip_bad, 0)
        if not isinstance(field, str | None) or re.search("[\ud800-\udfff]", field or ""):
            raise UsageError(f"field must be a name, not {shorten(field)}")
        self.encoding, self.errors = _unless_utf8(encoding), errors
        self.field, self.skip_bad = field, skip_bad
        self.columns = None if columns is None else check_names("columns", columns)
        if field is not None and columns is not None:
            raise UsageError("give a field, for bare values, or columns, for dicts; not both")
        self.types = None if types is None else check_types(types)
        wanted = self.wanted
        if wanted is not None and (unread := [n for n in self.types or () if n not in wanted]):
            raise UsageError(f"types names {unread[0]!r}, which is not among the fields to read")

    @property
    def wanted(self) -> tuple[str, ...] | None:
        """The names of the fields to read, or None for all."""
        return self.columns if self.field is None else (self.field,)

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        """Return the reader for one file, or refuse the file before work starts."""
        if file.name[-8:].lower() == ".parquet":
            raise UsageError(
                f"{file.name} is Parquet, not text; name the --field to read, "
                "or use --input-format parquet or mr.parquet"
            )
        return self

    def of_whole_rows(self) -> Self:
        """Return a reader like this one that picks no field or columns."""
        whole = copy(self)
        whole.field = whole.columns = None
        return whole

    def is_plain(self, file: InputFile) -> bool:
        """Say whether the text lies in the file as it is, as far as can be told unread."""
        if file.size is None or self.encoding or hinted_compression(file.name):
            return False
        return not (file.member and is_sequential(file))

    def can_split(self, file: InputFile) -> bool:
        """Say whether a task can start reading anywhere in the file."""
        return self.is_plain(file)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        cutter = reading.cutter(self.is_text, has_field=self.field is not None)
        plain = _plain_windows(file, start, end, cutter) if self.can_split(file) else None
        if plain is not None:
            for window in plain:
                yield window
                reading.advance(len(window.data))
        elif start == 0:  # which reads all of a file that only turns out to be compressed
            yield from cutter.of_stream(file, Lookahead(self._chunks(file, reading)).peek)
        store_of(file.path).confirm(file)

    def _chunks(self, file: InputFile, reading: Reading) -> Iterator[Bytes]:
        chunks = stored_chunks(file, reading.budget, reading.advance)
        chunks = unless_archive(unpacked(chunks, file.name, reading.budget))
        return transcoded(chunks, self.encoding, self.errors) if self.encoding else chunks

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        return self.batches_in(
            reading.bounds.within(self.windows(file, start, end, reading)), reading
        )

    def texts(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Text]:
        return self.texts_in(
            reading.bounds.within(self.windows(file, start, end, reading)), reading
        )

    def batches_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Batch]:
        windows = admitted(windows, self.parsed_size, reading.budget)
        return (self.parse(window, reading) for window in windows)

    def texts_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Text]:
        windows = admitted(windows, self.text_size, reading.budget)
        return (self.text(window, reading) for window in windows)

    def parsed_size(self, data: memoryview) -> int:
        """Estimate the memory that `parse` takes for a large window."""
        return int(size_as_str(data))

    def text_size(self, data: memoryview) -> int:
        """Estimate the same for a job that takes bare text."""
        return self.parsed_size(data)

    def parse(self, window: Window, reading: Reading) -> Batch:
        raise NotImplementedError

    def text(self, window: Window, reading: Reading) -> Text:
        """Parse for a job that takes bare text. A subclass may know a way that makes no records."""
        return self.parse(window, reading)

    def check_schema(self) -> None:
        """Refuse to give Arrow's batches if their schema would be a guess."""

    def for_arrow(self, file: InputFile) -> Reader:
        """Return the reader whose rows have just the fields of the file's record batches."""
        return self

    def known_names(self) -> Iterable[str] | None:
        """Return the columns that every file has, in the order of the first, if that is known."""
        return None

    def settings(self) -> object:
        """Return what, besides a file itself, decides its records. All files have been met."""
        options = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return type(self).__name__, options | {"skip_bad": None}

    def stored_batches(
        self, file: InputFile, start: int, end: int, reading: Reading
    ) -> Iterator[Batch] | None:
        """In a format that stores columns, return batches like those of `parse_arrow`."""
        return None

    def empty_batch(self, file: InputFile) -> Any:
        """In such a format, return a record batch of no rows, if the file can be read again."""
        return None

    def parse_arrow(self, window: Window, reading: Reading) -> Batch:
        """Parse into one `pyarrow.RecordBatch`. The places in the `Batch` are those of its rows."""
        rows = self.parse(window, reading)
        if not rows.records:
            return rows
        is_bare = self.field is not None
        names = self.wanted or rows.records[0]
        types = {name: (self.types or {}).get(name, str) for name in names}
        return from_rows(rows, types, is_bare, reading, self.skip_bad)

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


def starts_packed(file: InputFile) -> bool:
    return is_packed(store_of(file.path).read_input(file, 0, min(file.size or 0, HEAD_BYTES)))


def _plain_windows(
    file: InputFile, start: int, end: int, cutter: Cutter
) -> Iterable[Window] | None:
    """Return the windows from `start` to `end`, or None if the file proves to be packed."""
    if start == 0 and end == file.size and end <= min(cutter.size, cutter.limit):
        windows = list(cutter.of_range(file, start, end))  # a small file is read only once
        return None if windows and is_packed(windows[0].data) else windows
    return None if starts_packed(file) else cutter.of_range(file, start, end)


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
