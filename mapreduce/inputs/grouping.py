"""Records that stand for several: the lists of `Source.batches`, and Arrow's record batches."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

from mapreduce.errors import RecordError
from mapreduce.inputs.places import PlaceRange, end_of, start_of
from mapreduce.inputs.reading import Batch, Reading

type Row = tuple[Batch, int]  # a batch, and an index in it
_GROWTH = 8  # of text that becomes objects


class _Group(Batch):
    """One record that stands for several. Where it ends depends on how the input was shared out."""

    def offsets(self) -> NoReturn:
        raise RecordError(
            "mr.random() cannot repeat its numbers in a mapper of .batches() or .arrow(), since "
            "batches vary with the workers and the budget; draw in a mapper of single records or "
            "in the reducer, or use random or numpy.random if the numbers need not repeat"
        )


def in_lists(batches: Iterable[Batch], size: int, reading: Reading) -> Iterator[Batch]:
    """Regroup records into lists of `size`, or fewer if they would outgrow a largest record."""
    group: list[Any] = []
    weight = 0.0
    for batch in batches:
        at, count = 0, len(batch.records)
        while at < count:
            if not group:
                first = batch, at
            taken = min(size - len(group), count - at)
            group += batch.records[at : at + taken]
            at += taken
            weight += batch.stored_size() * taken / count
            last = batch, at - 1
            if len(group) == size or weight * _GROWTH >= reading.budget.record:
                yield as_one(group, first, last)
                group, weight = [], 0
                if (
                    at < count
                    and reading.bounds.may_stop_in_batch()
                    and reading.bounds.deadline.has_passed()
                ):
                    reading.bounds.stop(batch.offsets()[at])
                    return
        batch.records.clear()
    if group:
        yield as_one(group, first, last)


def as_one(record: Any, first: Row, last: Row) -> Batch:
    """Return a batch of one record, whose place is that of the rows from `first` to `last`."""
    return _Group([record], partial(_span, first, last), 0)


def _span(first: Row, last: Row, _: int) -> PlaceRange:
    return PlaceRange(start_of(Batch.where(*first)), end_of(Batch.where(*last)))
