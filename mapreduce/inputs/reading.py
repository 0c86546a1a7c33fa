"""What a task carries while it reads, and the batches that it gets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from mapreduce.callbacks.user_errors import explained, is_skippable, last_line, raise_at
from mapreduce.errors import shorten
from mapreduce.inputs.bounds import Bounds
from mapreduce.inputs.files.windows import Cuts, Cutter, Place, Window
from mapreduce.inputs.places import LineCounter, PlaceRange, Position, Where, end_of, start_of
from mapreduce.inputs.skips import Failure, Skip, Skips, skip_errors_remedy
from mapreduce.kernels.codec.values import Codec
from mapreduce.resources.budget import Budget
from mapreduce.storage.store import Bytes
lazy from mapreduce.inputs.rejects import RejectWriter


class Batch(NamedTuple):
    """Records that were parsed together, and where each came from, for errors."""

    records: list[Any]
    place_of: Callable[[int], Where]
    origin: Window | int  # the text whose lines hold the records, or else the first one's number
    positions: Sequence[int] | None = None  # of each record, where that is not its index
    size: int = 0  # of the records as they were stored, where the origin is no window

    def stored_size(self) -> int:
        return self.size if isinstance(self.origin, int) else len(self.origin.data)

    def where(self, index: int) -> Where:
        return self.place_of(index if self.positions is None else self.positions[index])

    def place(self, index: int) -> str:
        return str(self.where(index))

    def raise_at(
        self, error: BaseException, index: int, record: object, is_in_mapper: bool = False
    ) -> NoReturn:
        """Raise `error` with the place of the record that caused it."""
        where, counter = self.where(index), LineCounter()
        first, last = counter.position(start_of(where)), counter.position(end_of(where))
        remedy = skip_errors_remedy(0) if is_in_mapper and is_skippable(error) else ""
        place = f"{PlaceRange(first, last)}\nrecord: {shorten(record)}"
        raise_at(error, place, remedy, path=first.path, line=first.line, record=record)

    def offsets(self) -> Sequence[int]:
        """Return where each record lies in its file, the same however that was cut up."""
        if isinstance(self.origin, int):
            if self.positions is not None:
                return [self.origin + position for position in self.positions]
            return range(self.origin, self.origin + len(self.records))
        starts = self.origin.line_starts()
        return starts if self.positions is None else [starts[line] for line in self.positions]


Text = Bytes | Batch  # records, perhaps already as UTF-8 with a line end after each


class Reading:
    """A task's state while it reads: its budget, its progress and what it has skipped.

    `cuts` is where a job that takes bare text lets it be cut; None if it takes records.
    """

    def __init__(
        self, budget: Budget, cuts: Cuts | None, codec: Codec, advance: Callable[[int], None]
    ) -> None:
        self.budget, self.cuts, self.codec, self.advance = budget, cuts, codec, advance
        self.skips = Skips()
        self.bounds = Bounds(cuts, self.skips.total)
        self.rejects: RejectWriter | None = None
        self._lines = LineCounter()
        self.is_line_by_line = False
        self.takes_arrow = False  # columns take less memory than objects, so windows are larger

    def forget_skips(self) -> None:
        self.skips = Skips()
        self.bounds.count_skips = self.skips.total

    def skip(self, where: Where, reason: str, record: object, allowed: int) -> None:
        """Leave out a malformed record, or fail if it is one more than `allowed`."""
        place = self._lasting(where)
        self.skips.add(Skip(place, reason), allowed)
        if self.rejects:
            self.rejects.add(place, reason, record, by_mapper=False)

    def skip_error(self, where: Where, error: Exception, record: object, allowed: int) -> None:
        """Do the same for a record at which the mapper raised."""
        place, reason = self._lasting(where), last_line(error)
        if self.skips.errors in (0, allowed):
            self.skips.failure = Failure(place, explained(error), shorten(record), record)
        self.skips.add_error(Skip(place, reason), allowed)
        if self.rejects:
            self.rejects.add(place, reason, record, by_mapper=True)

    def _lasting(self, where: Where) -> Place | Position:
        """Count the lines of an archive's member now, since it may lie in scratch."""
        place = start_of(where)
        if isinstance(place, Place) and place.file.member and place.lines_before is None:
            before = self._lines.lines_before(place.file, place.offset)
            return place._replace(lines_before=before)
        return place

    def cutter(self, is_text: bool, has_field: bool) -> Cutter:
        window, limit = self.budget.window, self.budget.record
        if is_text and self.cuts:
            return Cutter(self.cuts, window, limit)
        growth = (
            2 if self.takes_arrow or (has_field and self.cuts) else 8
        )  # objects outgrow their text
        return Cutter(Cuts.LINES, 1 if self.is_line_by_line else max(window // growth, 1), limit)
