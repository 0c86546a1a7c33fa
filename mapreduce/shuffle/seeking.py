"""Reads a run forwards for a reader that wants only some keys, and skips the blocks between."""

from bisect import bisect_left

from mapreduce.kernels.records import Stream
from mapreduce.kernels.shuffle.blocks import BOUND_BYTES, BlockReader
from mapreduce.shuffle.blocks import read_blocks
from mapreduce.shuffle.runs import Run


class Seeker:
    """Reads a run in ranges of about `span` bytes. Each key must be in it once at most."""

    def __init__(self, run: Run, span: int) -> None:
        self._path, self._span = run.path, span
        self._keys, offsets = run.read_index()
        self._offsets = [*offsets, run.index_start]
        self._next = 0  # the first entry of the index that is yet to be read

    def __call__(self, key: bytes) -> Stream | None:
        """Return the first unread range that may hold `key` or follow it, if there is one."""
        keys, offsets = self._keys, self._offsets
        first = max(bisect_left(keys, key[:BOUND_BYTES]) - 1, self._next)
        if first == len(keys):
            return None
        self._next = bisect_left(offsets, offsets[first] + self._span, hi=len(keys))
        blocks = read_blocks(self._path, offsets[first], offsets[self._next], 2 * self._span)
        return BlockReader(blocks, b"", None)
