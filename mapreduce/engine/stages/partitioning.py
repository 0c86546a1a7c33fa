"""The stage that brings each partition's records together, in their order."""

from collections.abc import Collection

from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import merge_uncombined, shuffle
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import Partitioned
from mapreduce.errors import Error, warn
from mapreduce.kernels.formats.partitions import Gatherer
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.outputs.formats.base import Encoded, Encoder
from mapreduce.outputs.partitions.folders import distinct_anywhere, explain_types
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.pieces import files_of
from mapreduce.shuffle.ranges import KeyRange


def by_partition(
    shares: list[Partitioned], keeps: Collection[str], budget: Budget
) -> Stages[list[Encoded]]:
    """Return all the records, one partition after another."""
    _check_types(shares)
    if not (runs := [run for share in shares for run in share.runs]):
        return []
    direct = {marker: one for share in shares for marker, one in share.direct.items()}
    keeps = {*keeps, *files_of(piece for one in direct.values() for piece in one.pieces)}
    ranges = yield from shuffle(runs, budget, merge_uncombined, bytes, keeps=keeps)
    gathered = yield from joined(Stage("partition", partition, ranges, keeps))
    encoded = [direct[one] if isinstance(one, str) else one for one in gathered]
    names = distinct_anywhere({one.partition for one in encoded})
    return [one._replace(partition=names[one.partition]) for one in encoded]


def _check_types(shares: list[Partitioned]) -> None:
    types: dict[str, str] = {}
    for share in shares:
        for field, kind in share.types.items():
            if (usual := types.setdefault(field, kind)) != kind:
                raise Error(explain_types(field, usual, kind))
    for field, kind in types.items():
        if kind != "str":
            warn(
                f"the {kind} values of {field!r} become text in the names of folders; "
                "to keep the type, partition by a str copy of the field"
            )


def partition(context: TaskContext, keys: KeyRange) -> list[Encoded | str]:
    """Encode the shuffled records. Between them, return the markers as they are."""
    stretches = _Stretches(context)
    context.read_merged(keys).into(Gatherer(context.codec, stretches.open, stretches.mark))
    stretches.close()
    return stretches.done


class _Stretches:
    """Encodes one stretch of a partition after another, into shared files."""

    def __init__(self, context: TaskContext) -> None:
        self.done: list[Encoded | str] = []
        self._context, self._pieces = context, context.output_pieces()
        self._encoder: Encoder | None = None
        self._folder = ""

    def open(self, folder: str) -> RecordWriter:
        self.close()
        context, self._folder = self._context, folder
        assert context.output_format is not None
        self._encoder = context.output_format.encoder(
            self._pieces, context.codec, context.budget, None
        )
        return self._encoder.writer

    def mark(self, marker: str) -> None:
        self.close()
        self.done.append(marker)

    def close(self) -> None:
        if self._encoder is not None:
            self.done.append(self._encoder.finish()._replace(partition=self._folder))
            self._pieces.take()
            self._encoder = None
