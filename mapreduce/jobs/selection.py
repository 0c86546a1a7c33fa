"""Which keys of each range a count lists, and where its top ends."""

from collections import Counter
from typing import NamedTuple

from mapreduce.shuffle.ranges import KeyRange, all_keys
from mapreduce.shuffle.runs import Run


class Selection(NamedTuple):
    """The keys of a range with counts above `floor`, and the first `ties` of those at it."""

    keys: KeyRange
    floor: int
    ties: int = 0

    def __str__(self) -> str:
        return str(self.keys)

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def files(self) -> set[str]:
        return self.keys.files

    @property
    def low(self) -> bytes:
        return self.keys.low

    @property
    def high(self) -> bytes | None:
        return self.keys.high

    @property
    def whole(self) -> object:
        return self.keys.whole, self.floor

    def between(self, low: bytes, high: bytes | None) -> Selection:
        return self._replace(keys=self.keys.between(low, high))


class Candidates(NamedTuple):
    """The keys of one range that may be in the job's top."""

    runs: list[Run]
    best: dict[int, int]  # how many keys of a range's top have each count
    distinct: int


def select_top(candidates: list[Candidates], top: int) -> list[Selection]:
    """Find the count at which the top ends. Earlier ranges win the ties, as earlier keys do."""
    best: Counter[int] = Counter()
    for found in candidates:
        best.update(found.best)
    floor, ties = 0, top
    for count in sorted(best, reverse=True):
        if best[count] >= ties:
            floor = count
            break
        ties -= best[count]
    selections = []
    for found in candidates:
        selections.append(
            Selection(all_keys(found.runs), floor, min(found.best.get(floor, 0), ties))
        )
        ties -= selections[-1].ties
    return selections
