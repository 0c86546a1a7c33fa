"""Spans: which records of the input a task has covered, whatever the workers and the budget.

A point is `(byte, position)`. Reading can begin at the byte, and then passes over what lies
before the position: a row's number in Parquet, an offset in the text of a file that cannot be
split, or a record's number in a result. In plain text the byte says it all.
"""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from mapreduce.storage.store import InputFile

type Point = tuple[int, Any]
START: Point = (0, 0)
END: Point = (1 << 63, 0)


class Span(NamedTuple):
    """The records of one file, or of a result, from `start` up to `end`."""

    unit: str | None  # names the file's present contents; None if nothing can, as for a pipe
    number: int  # of the file within its source
    start: Point
    end: Point

    def follows(self, earlier: Span) -> bool:
        if self.number == earlier.number:
            return self.start == earlier.end
        return self.number == earlier.number + 1 and (earlier.end, self.start) == (END, START)


class Coverage:
    """Spans that do not overlap."""

    def __init__(self) -> None:
        self._by_unit: dict[str | None, list[tuple[Point, Point]]] = {}

    def claim(self, spans: Sequence[Span]) -> bool:
        """Add all of `spans`, unless one is partly covered already."""
        if any(list(self.gaps(span)) != [(span.start, span.end)] for span in spans):
            return False
        for span in spans:
            insort(self._by_unit.setdefault(span.unit, []), (span.start, span.end))
        return True

    def gaps(self, span: Span) -> Iterator[tuple[Point, Point]]:
        """Yield the start and end of each stretch of `span` that is not covered."""
        covered, at = self._by_unit.get(span.unit, []), span.start
        for index in range(bisect_right(covered, at, key=lambda one: one[1]), len(covered)):
            start, end = covered[index]
            if start >= span.end:
                break
            if start > at:
                yield at, start
            at = end
        if at < span.end:
            yield at, span.end


class Units:
    """Gives each of a source's files its unit, in turn. A file named twice gets two."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, file: InputFile) -> str | None:
        if (identity := file.contents) is None:
            return None
        self._seen[unit := xxh3_128_hexdigest(ascii(identity).encode())] += 1
        return unit if self._seen[unit] == 1 else f"{unit}-{self._seen[unit]}"
