"""What reading leaves out, counted for the stats and named on stderr."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Protocol

from mapreduce.callbacks.user_errors import failure_at
from mapreduce.errors import Error, pickled, warn

PASSED_OVER = ("skipped_files", "repeated_headers", "empty_rows")  # in the stats
_NAMED_SKIPS = 5
_LONGEST_REASON = 300  # of a mapper's error, which may quote a whole record


class Located(Protocol):
    """A record's place. To print it or number it may take a pass over its file."""

    @property
    def path(self) -> str | None: ...
    def number(self) -> int | None: ...


class Skip(NamedTuple):
    place: Located
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class Failure(NamedTuple):
    """A mapper's error in full, to be raised if the job proves to have too many."""

    place: Located
    traceback: str
    shown: str  # the record, in short
    record: object


class Skips:
    """What was left out of an input. It holds no limit, and refers to no scratch file."""

    def __init__(self) -> None:
        self.count = 0  # of malformed records
        self.first: list[Skip] = []
        self.errors = 0  # records at which the mapper raised
        self.first_errors: list[Skip] = []
        self.failure: Failure | None = None
        self.passed_over: Counter[str] = Counter()  # by the names in PASSED_OVER
        self.files: list[str] = []  # the first of those that were passed over

    def add(self, skip: Skip, allowed: int) -> None:
        self._admit(1, [skip], allowed)

    def add_error(self, skip: Skip, allowed: int) -> None:
        self.errors += 1
        if len(self.first_errors) < _NAMED_SKIPS:
            self.first_errors.append(skip._replace(reason=skip.reason[:_LONGEST_REASON]))
        self.check_errors(self.errors, allowed)

    def check_errors(self, total: int, allowed: int) -> None:
        """Raise the failure that is held here, if the job's `total` is over the limit."""
        if total > allowed and self.failure:
            place, traceback, shown, record = self.failure
            remedy = skip_errors_remedy(allowed)
            subject = {"path": place.path, "line": place.number(), "record": record}
            raise failure_at(f"{place}\nrecord: {shown}", traceback, remedy, **subject) from None

    def pickle_failure(self, dumps: Callable[[object], bytes]) -> None:
        """Call this before the skips leave their task."""
        if self.failure:
            self.failure = self.failure._replace(record=pickled(self.failure.record, dumps))

    def total(self) -> int:
        return self.count + self.passed_over.total()

    def pass_over(self, file: str) -> None:
        self.passed_over["skipped_files"] += 1
        self.files += [file][: _NAMED_SKIPS - len(self.files)]

    def merge(self, other: Skips, skip_bad: int = 0) -> None:
        self.errors += other.errors
        self.first_errors += other.first_errors[: _NAMED_SKIPS - len(self.first_errors)]
        self.files += other.files[: _NAMED_SKIPS - len(self.files)]
        self.passed_over.update(other.passed_over)
        if other.count:
            self._admit(other.count, other.first, skip_bad)

    def announce(self) -> None:
        if self.files:
            more = self.passed_over["skipped_files"] - len(self.files)
            rest = f" and {more:,} more" if more else ""
            warn(f"passed over what is not data: {', '.join(self.files)}{rest}")
        for skip in self.first + self.first_errors:
            warn(f"skipped {skip}")
        if self.count > len(self.first):
            warn(f"skipped {self.count} malformed records in all")
        if self.errors > len(self.first_errors):
            warn(f"skipped {self.errors} records in all at which the mapper raised")
        if headers := self.passed_over["repeated_headers"]:
            warn(f"passed over {headers:,} repeated header{'s' * (headers > 1)}")

    def _admit(self, count: int, skips: list[Skip], allowed: int) -> None:
        if self.count + count > allowed:
            remedy = "--skip-bad N lets N such records pass"
            if allowed:
                remedy = f"that is more malformed records than the {allowed} that --skip-bad allows"
            raise Error(f"{skips[-1]}\n{remedy}")
        self.count += count
        self.first += skips[: _NAMED_SKIPS - len(self.first)]


def skip_errors_remedy(allowed: int) -> str:
    if allowed:
        return f"the mapper raised at more records than the {allowed} that --skip-errors allows"
    return "--skip-errors N, or skip_errors=N, lets N such records pass"
