"""A task's share of an output with `partition_by`.

A partition's first records go to the shuffle, which gathers those of all tasks. One that proves
large gets an encoder of its own, and then only a marker, which holds the place of its pieces.
"""

import sys
from copy import copy
from typing import TYPE_CHECKING

from mapreduce.engine.tasks.task import Output, Partitioned
from mapreduce.kernels.formats.partitions import Partitioner
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.outputs.formats.base import Encoder, OutputFormat
from mapreduce.outputs.partitions.fields import Partitioning
from mapreduce.outputs.partitions.folders import Folders
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.storage.store import Bytes

if TYPE_CHECKING:
    from mapreduce.engine.tasks.context import TaskContext

_MOST_ENCODERS = 8  # in a task; each has a buffer and an open file


class PartitionWriter:
    """Write records to `writer`, then call `finish`."""

    def __init__(
        self, context: TaskContext, partitioning: Partitioning, second: RecordWriter | None
    ) -> None:
        assert context.output_format is not None
        self._context, self._format, budget = context, context.output_format, context.budget
        share = budget.working // (4 * _MOST_ENCODERS)
        self._budget = budget._replace(working=share, window=min(budget.window, share // 2))
        self._encoders: dict[str, Encoder] = {}
        self._folders = Folders(partitioning.fields)
        self._spiller = context.spiller(budget.half_collector // 8)
        nowhere = _Discarded(context.new_file(), budget.piece)
        self._checker = _uncompressed(self._format).encoder(
            nowhere, context.codec, self._budget, None
        )
        self._partitioner = Partitioner(
            context.codec,
            partitioning,
            self._folders,
            self._spiller.sink,
            self._checker.writer,
            self._open_writer,
            budget.block,
        )
        self.writer = RecordWriter(self._partitioner, sys.maxsize, nowhere.add, second)

    def _open_writer(self, folder: str) -> RecordWriter | None:
        context = self._context
        if context.partition_encoders == _MOST_ENCODERS:
            return None
        context.partition_encoders += 1
        encoder = self._format.encoder(context.output_pieces(), context.codec, self._budget, None)
        self._encoders[folder] = encoder
        return encoder.writer

    def finish(self, kept: list[Piece]) -> Output:
        self._checker.finish()
        direct = {}
        for folder, encoder in self._encoders.items():
            if (encoded := encoder.finish()).pieces:
                marker = encoded.pieces[0].path  # no other encoder writes to this file
                direct[marker] = encoded._replace(partition=folder)
                self._partitioner.mark(folder, marker)
        partitioned = Partitioned(self._spiller.finish(), direct, self._folders.types)
        return Output(kept, None, self._partitioner.records, partitioned)


class _Discarded(PieceWriter):
    def add(self, chunk: Bytes, records: int, plain_size: int | None = None) -> None:
        pass


def _uncompressed(output: OutputFormat) -> OutputFormat:
    output = copy(output)
    output.spec = output.spec._replace(compression="")
    return output
