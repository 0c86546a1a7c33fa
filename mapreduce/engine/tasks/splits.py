"""Reads a map task's split. Under a checkpoint it does so in parts, each saved by itself."""

import time
from collections.abc import Iterable, Iterator

from mapreduce.engine.tasks.task import InputSplit
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.segments import Segment
from mapreduce.inputs.spans import Span
from mapreduce.workers.executor import DriverLink
lazy from mapreduce.kernels.calls.deadline import Until


class SplitReader:
    """Each loop over `segments` reads one part: up to the deadline, or to work that was reused."""

    def __init__(self, split: InputSplit, link: DriverLink, reading: Reading) -> None:
        self._rest, self._bounds = _segments_of(split, link), reading.bounds
        self._is_ordered = split.is_ordered
        self.unread: Segment | None = None  # with which the next part begins
        self.spans: list[Span] = []  # of the latest part
        self.stopped = 0.0  # when it had been read

    def segments(self) -> Iterator[Segment]:
        yield from (self._rest if self._bounds.deadline is None else self._part())
        self.stopped = time.monotonic()

    def _part(self) -> Iterator[Segment]:
        bounds, self.spans = self._bounds, []
        while segment := self.unread or next(self._rest, None):
            span, self.unread = segment.span, segment
            if self.spans and self._ends_before(span):
                return
            bounds.begin(segment.low, segment.high)
            yield segment
            if bounds.stopped_at is not None:
                point = segment.point_of(bounds.stopped_at, bounds.row_group)
                self.unread = segment.between(point, span.end)
                self._note(span._replace(end=point))
                return
            self.unread = None
            self._note(span)

    def _ends_before(self, span: Span) -> bool:
        assert self._bounds.deadline is not None
        is_apart = self._is_ordered and not span.follows(self.spans[-1])
        return is_apart or bool(self._bounds.deadline.has_passed())

    def _note(self, span: Span) -> None:
        if self.spans and span.number == self.spans[-1].number and span.follows(self.spans[-1]):
            span = span._replace(start=self.spans.pop().start)
        self.spans.append(span)


def _segments_of(split: InputSplit, link: DriverLink) -> Iterator[Segment]:
    """An open split asks for its next segments while it reads these."""
    segments = list(split.segments)
    while segments:
        next_segments = link.ask() if split.is_open else list[Segment]
        yield from segments
        segments = next_segments()


def until_deadline(batches: Iterable[Batch], reading: Reading) -> Iterator[Batch]:
    """Cut a batch short at the deadline, however slow the mapper."""
    for batch in batches:
        if not reading.bounds.may_stop_in_batch():
            yield batch
        else:
            records = Until(batch.records, reading.bounds.deadline)
            yield batch._replace(records=records)  # type: ignore[arg-type]
            if records.taken < len(batch.records):
                reading.bounds.stop(batch.offsets()[records.taken])
                return
        batch.records.clear()
