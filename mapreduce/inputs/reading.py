"""What a task carries while it reads, and the batches that it gets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapreduce.inputs.files.windows import Cuts, Cutter, Window
from mapreduce.inputs.skips import Skips
from mapreduce.kernels.codec.values import Codec
from mapreduce.resources.budget import Budget
from mapreduce.storage.store import Bytes


class Batch(NamedTuple):
    """Records that were parsed together, and where each came from, for errors."""

    records: list[Any]
    place_of: Callable[[int], object]
    origin: Window | int  # the text whose lines hold the records, or else the first one's number
    positions: Sequence[int] | None = None  # of each record, where that is not its index
    size: int = 0  # of the records as they were stored, where the origin is no window

    def stored_size(self) -> int:
        return self.size if isinstance(self.origin, int) else len(self.origin.data)

    def place(self, index: int) -> str:
        return str(self.place_of(index if self.positions is None else self.positions[index]))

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
        self.is_line_by_line = False
        self.takes_arrow = False  # columns take less memory than objects, so windows are larger

    def cutter(self, is_text: bool, has_field: bool) -> Cutter:
        window, limit = self.budget.window, self.budget.record
        if is_text and self.cuts:
            return Cutter(self.cuts, window, limit)
        growth = (
            2 if self.takes_arrow or (has_field and self.cuts) else 8
        )  # objects outgrow their text
        return Cutter(Cuts.LINES, 1 if self.is_line_by_line else max(window // growth, 1), limit)
