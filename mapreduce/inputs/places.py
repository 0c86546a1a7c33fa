"""Where a record lies in the input, for errors and rejects."""

from typing import NamedTuple

from mapreduce.inputs.files.windows import Place, count_lines_between
from mapreduce.storage.store import InputFile


class Position(NamedTuple):
    """A place that is known without reading the file again."""

    path: str | None  # None for records that come from no file
    line: int | None = None  # from 1; None for a whole file
    unit: str = "line"

    def __str__(self) -> str:
        within = f"{self.unit} {self.line}" if self.line else None
        return ", ".join(filter(None, [self.path, within]))

    def number(self) -> int | None:
        return self.line


class PlaceRange(NamedTuple):
    """The place of a record that stands for several."""

    first: Place | Position
    last: Place | Position

    def __str__(self) -> str:
        start, end = str(self.first), str(self.last)
        if start == end:
            return start
        unit, _space, number = start.rpartition(" ")
        return f"{unit}s {number} to {end.rpartition(' ')[2]}"


type Where = Place | Position | PlaceRange


def start_of(place: Where) -> Place | Position:
    return place.first if isinstance(place, PlaceRange) else place


def end_of(place: Where) -> Place | Position:
    return place.last if isinstance(place, PlaceRange) else place


class LineCounter:
    """Finds the numbers of lines. For places in order, it reads each file only once."""

    def __init__(self) -> None:
        self._file: InputFile | None = None
        self._offset = self._lines = 0

    def position(self, place: Place | Position) -> Position:
        if isinstance(place, Position):
            return place
        if place.lines_before is None:
            place = place._replace(lines_before=self.lines_before(place.file, place.offset))
        return Position(place.file.name, place.number())

    def lines_before(self, file: InputFile, offset: int) -> int:
        if file != self._file:
            self._file, self._offset, self._lines = file, 0, 0
        if offset > self._offset:
            self._lines += count_lines_between(file, self._offset, offset)
        elif offset < self._offset:
            self._lines -= count_lines_between(file, offset, self._offset)
        self._offset = offset
        return self._lines
