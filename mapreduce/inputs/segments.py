"""Segments: ranges of input. A map task's input split is a list of them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats.reader import Reader, starts_packed
from mapreduce.inputs.places import Position
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.inputs.spans import END, Point, Span
from mapreduce.kernels.formats.record_formats import RecordFormat
from mapreduce.kernels.text.lines import count_lines
from mapreduce.shuffle.pieces import Piece, chunks_of
from mapreduce.storage import store_of
from mapreduce.storage.store import InputFile
lazy from mapreduce.storage import members


class FileSegment(NamedTuple):
    """Bytes `start` to `end` of a file. The task moves both on to the next cut."""

    file: InputFile
    reader: Reader
    start: int
    end: int
    file_number: int = 0  # among those of its source
    unit: str | None = None  # see `Span`, for these three
    low: int = 0
    high: int = 0

    def __str__(self) -> str:
        return f"{self.file.name}, bytes {self.start} to {self.end}"

    @property
    def size(self) -> int:
        return self.end - self.start

    def windows(self, reading: Reading) -> Iterator[Window]:
        return reading.bounds.within(self.reader.windows(self.file, self.start, self.end, reading))

    def batches(self, reading: Reading) -> Iterator[Batch]:
        return self.reader.batches(self.file, self.start, self.end, reading)

    def texts(self, reading: Reading) -> Iterator[Text]:
        return self.reader.texts(self.file, self.start, self.end, reading)

    @property
    def can_split(self) -> bool:
        """Say whether several tasks can each reach their range of the file without unpacking it."""
        member = self.file.member
        is_seekable = member is None or isinstance(member, members.Slice)
        return is_seekable and self.reader.can_split(self.file)

    @property
    def span(self) -> Span:
        end = END if self.end == (self.file.size or 0) else (self.end, 0)
        if self.high:
            end = self.end - 1 if self.can_split else 0, self.high
        return Span(self.unit, self.file_number, (self.start, self.low), end)

    def between(self, start: Point, end: Point) -> Self:
        size = self.file.size or 0
        last = min(end[0] + bool(end[1]), size) if self.can_split else size
        return self._replace(start=start[0], end=last, low=start[1], high=end[1])

    def point_of(self, position: int, row_group: int | None) -> Point:
        if self.can_split and row_group is not None:
            return row_group, position
        return (position, 0) if self.can_split and not starts_packed(self.file) else (0, position)

    def tied(self) -> FileSegment:
        """Return it as one whose scratch file, if it has one, the next segment needs too."""
        return self


class Unpacked(FileSegment):
    """A member of a compressed tar, in a scratch file that it shares with the next."""

    __slots__ = ()
    is_last = False


class LastUnpacked(Unpacked):
    """The last member in its scratch file, which can be deleted after it."""

    __slots__ = ()
    is_last = True

    def tied(self) -> FileSegment:
        return Unpacked(*self)


class Extent(NamedTuple):
    """Neighbouring windows of a plain file, which need no copy in scratch."""

    places: list[tuple[int, int, int | None]]  # the offset, size and lines before each

    @property
    def size(self) -> int:
        return sum(size for _, size, _ in self.places)

    def windows(self, file: InputFile, header: object) -> Iterator[Window]:
        store = store_of(file.path)
        for offset, size, lines in self.places:
            yield Window(store.read_input(file, offset, size), file, offset, lines, header)
        store.confirm(file)


class Spool(NamedTuple):
    """Windows that the driver cut from an input that can only be read from its start."""

    file: InputFile
    reader: Reader
    kept: list[Piece] | Extent  # so that the task can be retried
    size: int  # of the input that they came from
    offset: int
    lines_before: int
    header: object
    file_number: int
    unit: str | None
    low: int
    high: int
    is_last: bool = True  # of the segments that share its scratch file

    def __str__(self) -> str:
        return f"{self.file.name}, from line {self.lines_before + 1}"

    def windows(self, reading: Reading) -> Iterator[Window]:
        return reading.bounds.within(self._windows(reading))

    def _windows(self, reading: Reading) -> Iterator[Window]:
        kept, file = self.kept, self.file
        windows = self._copies(kept) if isinstance(kept, list) else kept.windows(file, self.header)
        for window in windows:
            yield window
            reading.advance(len(window.data))

    def _copies(self, pieces: list[Piece]) -> Iterator[Window]:
        offset, lines = self.offset, self.lines_before
        for data in chunks_of(pieces):
            yield Window(data, self.file, offset, lines, self.header)
            offset, lines = offset + len(data), lines + count_lines(data)

    def batches(self, reading: Reading) -> Iterator[Batch]:
        return self.reader.batches_in(self.windows(reading), reading)

    def texts(self, reading: Reading) -> Iterator[Text]:
        return self.reader.texts_in(self.windows(reading), reading)

    @property
    def span(self) -> Span:
        return Span(
            self.unit, self.file_number, (0, self.low), (0, self.high) if self.high else END
        )

    def between(self, start: Point, end: Point) -> Self:
        return self._replace(low=start[1], high=end[1])

    def point_of(self, position: int, row_group: int | None) -> Point:
        return 0, position

    def tied(self) -> Self:
        return self._replace(is_last=False)


class Stored(NamedTuple):
    """Records `start` to `end` of a piece: of an earlier job's result, or of the user's items."""

    piece: Piece
    record_format: type[RecordFormat]
    records_before: int
    start: int
    end: int
    path: str | None = None  # of the file that the records were read from
    unit: str | None = None
    is_last: bool = True  # of the segments that share its piece
    low: int = 0  # never set, since `start` and `end` are exact
    high: int = 0

    def __str__(self) -> str:
        return f"records {self.records_before + self.start + 1} to {self.records_before + self.end}"

    @property
    def file_number(self) -> int:
        return 0

    @property
    def size(self) -> int:
        return self.piece.size * (self.end - self.start) // self.piece.records

    def batches(self, reading: Reading) -> Iterator[Batch]:
        record_format, at = self.record_format(reading.codec), 0
        for chunk in self.piece.chunks():
            records = record_format.read(chunk)
            first, after = max(self.start, at), at + len(records)
            if records := records[first - at : self.end - at]:
                if reading.bounds.stops_at(before := self.records_before + first):
                    return
                yield Batch(records, partial(_place, before), before, size=len(chunk))
                reading.advance(len(chunk))
            at = after
            if at >= self.end:
                return

    def texts(self, reading: Reading) -> Iterator[Text]:
        return self.batches(reading)

    @property
    def span(self) -> Span:
        before = self.records_before
        return Span(self.unit, 0, (0, before + self.start), (0, before + self.end))

    def between(self, start: Point, end: Point) -> Self:
        before = self.records_before
        return self._replace(start=start[1] - before, end=end[1] - before)

    def point_of(self, position: int, row_group: int | None) -> Point:
        return 0, position

    def tied(self) -> Self:
        return self._replace(is_last=False)


Segment = FileSegment | Spool | Stored


def _place(records_before: int, index: int) -> Position:
    return Position(None, records_before + index + 1, "record")
