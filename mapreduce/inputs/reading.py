"""What a task carries while it reads, and the batches that it gets."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapreduce.budget import Budget
from mapreduce.errors import Error, warn
from mapreduce.inputs.windows import Cuts, Cutter, Window
from mapreduce.kernels.values import Codec
from mapreduce.storage.store import Bytes

PASSED_OVER = ("skipped_files", "repeated_headers", "empty_rows")  # in the stats
_NAMED_SKIPS = 5


class Batch(NamedTuple):
    records: list[Any]
    place_of: Callable[[int], object]
    origin: Window | int  # the text whose lines hold the records, or else the first one's number
    positions: Sequence[int] | None = None  # of each record, where that is not its index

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


class Skip(NamedTuple):
    place: object
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class Skips:
    """What was left out of an input: the malformed records, and what was passed over."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[Skip] = []
        self.allowed = 0
        self.passed_over: Counter[str] = Counter()  # by the names in PASSED_OVER
        self.files: list[str] = []  # the first of those that were passed over

    def add(self, place: object, reason: str, allowed: int) -> None:
        self._admit(1, [Skip(place, reason)], allowed)

    def pass_over(self, file: str) -> None:
        self.passed_over["skipped_files"] += 1
        self.files += [file][: _NAMED_SKIPS - len(self.files)]

    def merge(self, other: Skips) -> None:
        self.files += other.files[: _NAMED_SKIPS - len(self.files)]
        self.passed_over.update(other.passed_over)
        if other.count:
            self._admit(other.count, other.first, other.allowed)

    def announce(self) -> None:
        if self.files:
            more = self.passed_over["skipped_files"] - len(self.files)
            rest = f" and {more:,} more" if more else ""
            warn(f"passed over what is not data: {', '.join(self.files)}{rest}")
        for skip in self.first:
            warn(f"skipped {skip}")
        if self.count > len(self.first):
            warn(f"skipped {self.count} malformed records in all")
        if headers := self.passed_over["repeated_headers"]:
            warn(f"passed over {headers:,} repeated header{'s' * (headers > 1)}")

    def _admit(self, count: int, skips: list[Skip], allowed: int) -> None:
        if self.count + count > allowed:
            remedy = "--skip-bad N lets N such records pass"
            if allowed:
                remedy = f"that is more malformed records than the {allowed} that --skip-bad allows"
            raise Error(f"{skips[-1]}\n{remedy}")
        self.count, self.allowed = self.count + count, allowed
        self.first += skips[: _NAMED_SKIPS - len(self.first)]


class Reading:
    """`cuts` is how a job that takes bare text lets it be cut; None if it takes records."""

    def __init__(
        self, budget: Budget, cuts: Cuts | None, codec: Codec, advance: Callable[[int], None]
    ) -> None:
        self.budget, self.cuts, self.codec, self.advance = budget, cuts, codec, advance
        self.skips = Skips()
        self.is_line_by_line = False
        self.parsed = 0  # bytes of CSV, which tell when a larger parser is worth loading

    def cutter(self, is_text: bool, has_field: bool) -> Cutter:
        window, limit = self.budget.window, self.budget.record
        if is_text and self.cuts:
            return Cutter(self.cuts, window, limit)
        growth = 2 if has_field and self.cuts else 8  # objects outgrow their text
        return Cutter(Cuts.LINES, 1 if self.is_line_by_line else max(window // growth, 1), limit)
