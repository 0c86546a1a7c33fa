"""What reading leaves out, counted for the stats and named on stderr."""

from collections import Counter
from typing import NamedTuple

from mapreduce.errors import Error, warn

PASSED_OVER = ("skipped_files", "repeated_headers", "empty_rows")  # in the stats
_NAMED_SKIPS = 5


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
