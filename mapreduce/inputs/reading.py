"""What a task carries while it reads, and the batches that it gets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapreduce.budget import Budget
from mapreduce.errors import Error, warn
from mapreduce.inputs.windows import Cuts, Cutter
from mapreduce.kernels.values import Codec

_NAMED_SKIPS = 5


class Batch(NamedTuple):
    records: list[Any]
    place_of: Callable[[int], object]
    positions: Sequence[int] | None = None  # of each record, where that is not its index

    def place(self, index: int) -> str:
        return str(self.place_of(index if self.positions is None else self.positions[index]))


class Skip(NamedTuple):
    place: object
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class Skips:
    """Malformed records that were let pass: how many, and the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[Skip] = []
        self.allowed = 0

    def add(self, place: object, reason: str, allowed: int) -> None:
        self._admit(1, [Skip(place, reason)], allowed)

    def merge(self, other: "Skips") -> None:
        if other.count:
            self._admit(other.count, other.first, other.allowed)

    def announce(self) -> None:
        for skip in self.first:
            warn(f"skipped {skip}")
        if self.count > len(self.first):
            warn(f"skipped {self.count} malformed records in all")

    def _admit(self, count: int, skips: list[Skip], allowed: int) -> None:
        self.count, self.allowed = self.count + count, allowed
        if self.count > allowed:
            remedy = "--skip-bad N lets N such records pass"
            if allowed:
                remedy = f"that is more malformed records than the {allowed} that --skip-bad allows"
            raise Error(f"{skips[-1]}\n{remedy}")
        self.first += skips[: _NAMED_SKIPS - len(self.first)]


class Reading:
    """`cuts` is how a job that takes bare text lets it be cut; None if it takes records."""

    def __init__(
        self, budget: Budget, cuts: Cuts | None, codec: Codec, advance: Callable[[int], None]
    ) -> None:
        self.budget, self.cuts, self.codec, self.advance = budget, cuts, codec, advance
        self.skips = Skips()

    def cutter(self, is_text: bool) -> Cutter:
        window, limit = self.budget.window, self.budget.record
        if is_text and self.cuts:
            return Cutter(self.cuts, window, limit)
        return Cutter(Cuts.LINES, max(window // 8, 1), limit)  # objects outgrow their text
