"""A task's share of an output with `partition_by`.

A partition's first records go to the shuffle, which gathers those of all tasks. One that proves
large gets an encoder of its own, and then only a marker, which holds the place of its pieces.
"""

import os
import sys
from collections.abc import Callable
from copy import copy

from mapreduce.engine.tasks.task import Output, Partitioned
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.partitions import Partitioner
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.kernels.records import Sink
from mapreduce.outputs.formats.base import Encoder, OutputFormat
from mapreduce.outputs.partitions.fields import Partitioning
from mapreduce.outputs.partitions.folders import Folders
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.shuffle.runs import Run
from mapreduce.storage.store import Bytes

MOST_ENCODERS = 8  # in a task; each has a buffer and an open file


class PartitionWriter:
    """Write records to `writer`, then call `finish`."""

    def __init__(
        self,
        partitioning: Partitioning,
        output: OutputFormat,
        codec: Codec,
        budget: Budget,
        shuffle: Sink,
        new_pieces: Callable[[], PieceWriter | None],
        second: RecordWriter | None,
    ) -> None:
        self._format, self._codec, self._new_pieces = output, codec, new_pieces
        share = budget.working // (4 * MOST_ENCODERS)
        self._budget = budget._replace(working=share, window=min(budget.window, share // 2))
        self._encoders: dict[str, Encoder] = {}
        self._folders = Folders(partitioning.fields)
        nowhere = _Discarded(BlockFile("", compress=False), budget.piece)
        self._checker = _uncompressed(output).encoder(nowhere, codec, self._budget, None)
        checker, threshold = self._checker.writer, budget.block
        self._partitioner = Partitioner(
            codec, partitioning, self._folders, shuffle, checker, self._open_writer, threshold
        )
        self.writer = RecordWriter(self._partitioner, sys.maxsize, nowhere.add, second)

    def _open_writer(self, folder: str) -> RecordWriter | None:
        if (pieces := self._new_pieces()) is None:
            return None
        encoder = self._format.encoder(pieces, self._codec, self._budget, None)
        self._encoders[folder] = encoder
        return encoder.writer

    def finish(self, kept: list[Piece], finish_runs: Callable[[], list[Run]]) -> Output:
        self._checker.finish()
        direct = {}
        for folder, encoder in self._encoders.items():
            if (encoded := encoder.finish()).pieces:
                marker = os.path.basename(encoded.pieces[0].path)  # no other encoder has this file
                direct[marker] = encoded._replace(partition=folder)
                self._partitioner.mark(folder, marker)
        partitioned = Partitioned(finish_runs(), direct, self._folders.types)
        return Output(kept, None, self._partitioner.records, partitioned)


class _Discarded(PieceWriter):
    def add(self, chunk: Bytes, records: int, plain_size: int | None = None) -> None:
        pass


def _uncompressed(output: OutputFormat) -> OutputFormat:
    output = copy(output)
    output.spec = output.spec._replace(compression="")
    return output
