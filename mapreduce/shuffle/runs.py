"""Runs: sorted records in blocks, followed by one block that indexes them."""

import marshal
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from mapreduce.kernels.records import Stream
from mapreduce.kernels.shuffle.blocks import BlockWriter
from mapreduce.shuffle.blocks import BlockFile, read_blocks

_MOST_ENTRIES = 4096  # a longer index drops every other entry, so its memory is bounded


class Index(NamedTuple):
    """The first keys of evenly spaced blocks, cut to `BOUND_BYTES`, and where those start."""

    keys: list[bytes]
    offsets: list[int]


class Run(NamedTuple):
    """Where one sorted run lies in a file: the output of one spill, or of one merge."""

    path: str
    start: int
    index_start: int
    end: int
    size: int  # before compression
    largest_block: int

    def read_index(self) -> Index:
        (block,) = read_blocks(self.path, self.index_start, self.end, self.end)
        return Index(*marshal.loads(block))

    def blocks(self, low: bytes, high: bytes | None, span: int) -> Iterator[memoryview]:
        """Return the blocks that can hold keys from `low` up to `high`."""
        start, end = self.start, self.index_start
        if (low or high) and end - start > span:
            keys, offsets = self.read_index()
            # Records with the key `low` may begin in the block before the first that starts so.
            start = offsets[max(bisect_left(keys, low) - 1, 0)]
            if high is not None:
                end = [*offsets, end][bisect_left(keys, high)]
        return read_blocks(self.path, start, end, span)


class RunWriter:
    """Appends one run to a file: add sorted records to `sink`, then call `finish`."""

    def __init__(self, file: BlockFile, block_size: int) -> None:
        self._indexer = Indexer(file)
        self.sink = BlockWriter(block_size, self._indexer.add)

    def finish(self) -> list[Run]:
        """Return the run, or none if it is empty."""
        self.sink.flush()
        return self._indexer.finish()


def write_run(stream: Stream, file: BlockFile, block_size: int) -> list[Run]:
    writer = RunWriter(file, block_size)
    stream.into(writer.sink)
    return writer.finish()


class Indexer:
    """Appends a run's blocks to a file, builds their `Index`, and appends that last."""

    def __init__(self, file: BlockFile) -> None:
        self._file = file
        self._index = Index([], [])
        self._stride = 1
        self._blocks = self._size = self._largest = 0

    def add(self, block: memoryview, first_key: bytes) -> None:
        keys, offsets = self._index
        if self._blocks % self._stride == 0:
            if len(keys) == _MOST_ENTRIES:
                del keys[1::2], offsets[1::2]
                self._stride *= 2
            keys.append(first_key)
            offsets.append(self._file.size)
        self._file.append(block)
        self._blocks += 1
        self._size += len(block)
        self._largest = max(self._largest, len(block))

    def finish(self) -> list[Run]:
        if not self._blocks:
            return []
        file, start, index_start = self._file, self._index.offsets[0], self._file.size
        file.append(marshal.dumps(tuple(self._index)))
        return [Run(file.path, start, index_start, file.size, self._size, self._largest)]
