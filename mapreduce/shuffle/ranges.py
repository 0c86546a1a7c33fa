"""Key ranges across runs: how they are chosen, and how one is merged."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

from mapreduce.kernels.records import Stream
from mapreduce.kernels.shuffle.blocks import BlockReader
from mapreduce.kernels.shuffle.merge import Merger
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.runs import Index, Run
from mapreduce.storage.store import is_url

_SPAN_BLOCKS = 4  # a merge reads at least this many blocks of a run at a time
_MOST_SPAN_BLOCKS = 64
_SAMPLES_PER_RANGE = 64
_REQUESTS_AT_ONCE = 10  # the connections that an S3 client keeps


class KeyRange(NamedTuple):
    """A shuffle partition: the records of `runs` with keys from `low` up to `high`."""

    runs: Sequence[Run]
    size: int  # an estimate
    low: bytes = b""
    high: bytes | None = None

    def __str__(self) -> str:
        return "a range of keys"

    @property
    def files(self) -> set[str]:
        return {run.path for run in self.runs}

    @property
    def whole(self) -> object:
        """What it is a range of."""
        return self.runs

    def between(self, low: bytes, high: bytes | None) -> KeyRange:
        return self._replace(low=low, high=high)

    def blocks(self, budget: Budget, advance: Callable[[int], None]) -> list[Iterator[memoryview]]:
        """Return each run's blocks that can hold the keys, to be read side by side."""
        blocks = _memory(budget) // (2 * max(len(self.runs), 1) * budget.block)
        span = min(max(blocks, _SPAN_BLOCKS), _MOST_SPAN_BLOCKS) * budget.block
        return [_counted(run.blocks(self.low, self.high, span), advance) for run in self.runs]

    def merge(self, budget: Budget, advance: Callable[[int], None]) -> Stream:
        """Return the records in key order, equal keys in the order of their runs."""
        runs = self.blocks(budget, advance)
        readers: list[Stream] = [BlockReader(blocks, self.low, self.high) for blocks in runs]
        return readers[0] if len(readers) == 1 else Merger(readers)


def all_keys(runs: Sequence[Run]) -> KeyRange:
    return KeyRange(runs, sum(run.size for run in runs))


def merge_groups(runs: Sequence[Run], budget: Budget, least: int = 1) -> list[KeyRange]:
    """Split runs into `least` or more groups of neighbours that one task can merge."""
    width = max(min(budget.fan_in, -(-len(runs) // least)), 2)
    groups: list[list[Run]] = []
    held = 0
    for run in runs:
        # A reader holds the blocks of two records, and what it has read ahead.
        needs = _SPAN_BLOCKS * budget.block + 3 * run.largest_block
        members = len(groups[-1]) if groups else width
        if members == width or (members >= 2 and held + needs > _memory(budget)):
            groups.append([])
            held = 0
        groups[-1].append(run)
        held += needs
    return [all_keys(group) for group in groups]


def choose_ranges(
    runs: Sequence[Run], count: int, group_of: Callable[[bytes], bytes]
) -> list[KeyRange]:
    """Cut the keys into about `count` ranges of equal size. `group_of` keeps groups whole."""
    total = all_keys(runs).size
    if count == 1 or not runs:
        return [all_keys(runs)]
    cuts = [(b"", 0.0)]  # each bound, and the size of all below it
    below = 0.0
    for key, weight in _sample(runs, total / (count * _SAMPLES_PER_RANGE), group_of):
        # Cutting at the nearer side of a key gives a hot one a range of its own.
        is_due = below + weight / 2 >= cuts[-1][1] + (total - cuts[-1][1]) / (count - len(cuts) + 1)
        if below and is_due and len(cuts) < count:
            cuts.append((key, below))
        below += weight
    return [
        KeyRange(runs, round(end - start), low, high)
        for (low, start), (high, end) in pairwise([*cuts, (None, total)])
        if low is not None
    ]


def _sample(
    runs: Sequence[Run], weight: float, group_of: Callable[[bytes], bytes]
) -> list[tuple[bytes, float]]:
    """Return sorted keys from the runs' indexes, each with the bytes that it stands for."""
    weights: dict[bytes, float] = {}
    for number, (run, (keys, _)) in enumerate(zip(runs, _indexes(runs), strict=True)):
        step = min(max(int(weight * len(keys) / run.size), 1), len(keys))
        # Staggered, or similar runs would all give the same few quantiles.
        picked = keys[step * number // len(runs) :: step]
        for key in map(group_of, picked):
            weights[key] = weights.get(key, 0) + run.size / len(picked)
    return sorted(weights.items())


def _indexes(runs: Sequence[Run]) -> Iterator[Index]:
    """Read the runs' indexes. On object storage each is a wait, so there several are under way."""
    if not is_url(runs[0].path):
        yield from map(Run.read_index, runs)
        return
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        for start in range(0, len(runs), _REQUESTS_AT_ONCE):  # all at once might fill the memory
            yield from threads.map(Run.read_index, runs[start : start + _REQUESTS_AT_ONCE])


def _memory(budget: Budget) -> int:
    return budget.working // 2  # the code that a merge feeds may fill a collector with the rest


def _counted(blocks: Iterator[memoryview], advance: Callable[[int], None]) -> Iterator[memoryview]:
    for block in blocks:
        advance(len(block))
        yield block
