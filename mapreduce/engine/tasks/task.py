"""The messages between the driver and a worker: a task, and its result. Both are small."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapreduce.inputs.segments import Segment
from mapreduce.inputs.skips import Skips
from mapreduce.inputs.spans import Span
from mapreduce.outputs.formats.base import Encoded
from mapreduce.shuffle.pieces import Piece, files_of
from mapreduce.shuffle.runs import Run

Histogram = tuple[list[tuple[bytes, int]], Counter[int]]  # the top keys; keys by their count


class Partitioned(NamedTuple):
    """Some of the records of an output with `partition_by`."""

    runs: list[Run]  # of records and markers, by folder
    direct: dict[str, Encoded]  # what each marker stands for
    types: dict[str, str]  # of the partition's fields

    @property
    def files(self) -> set[str]:
        pieces = (piece for one in self.direct.values() for piece in one.pieces)
        return files_of(pieces) | {run.path for run in self.runs}


class Output(NamedTuple):
    """Some of a job's records, in scratch."""

    kept: list[Piece]  # for a `Result`
    encoded: Encoded | None  # for the output
    records: int
    partitioned: Partitioned | None = None  # in place of `encoded`
    key: str = ""  # of the output that they were encoded for, under a checkpoint

    @property
    def files(self) -> set[str]:
        files = files_of(self.kept + (self.encoded.pieces if self.encoded else []))
        return files | self.partitioned.files if self.partitioned else files


class InputSplit(NamedTuple):
    """A map task's input: consecutive segments of one of the job's sources."""

    source: int  # its number among the job's
    segments: list[Segment]
    is_open: bool = False  # the task asks for further segments as it goes
    batch_size: int | None = None  # if the mapper takes lists of records
    is_ordered: bool = True  # see `InputNeeds`

    def __str__(self) -> str:
        first, last = self.segments[0], self.segments[-1]
        return str(first) if first is last else f"{first}, up to {last}"

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


class Task(NamedTuple):
    """One step of a job, applied to one input. It may run more than once."""

    step: str | Callable[..., Any]  # the name of a method of the job, or a function
    number: int  # within its stage
    input: Any  # an input split, a key range or the like
    is_large: bool  # its job is, so scratch is compressed and runs are long
    shares_memory: bool  # with a decompressor
    saving: Any = None  # a `Saving`, under a checkpoint
    shared: Any = None  # see `Stage`

    @property
    def name(self) -> str:
        return self.step if isinstance(self.step, str) else self.step.__name__


class TaskResult(NamedTuple):
    """What a step returned, and what it did. Its files count once the driver accepts this."""

    value: Any
    counters: dict[str, float]
    tokens: set[str]  # of the definitions that its records refer to
    skips: Skips
    worker: str
    memory: int
    spills: int
    spilled: int
    largest_groups: list[tuple[int, int, bytes]]  # the bytes, records and key of each
    histograms: list[Histogram]
    rejects: list[Piece]
    source: int = 0  # of a map task
    # Under a checkpoint, a task has a result for each part of its input, with these:
    spans: Sequence[Span] = ()
    saved: Sequence[str] = ()  # the names of its entry and files
    imports: dict[str, Any] | None = None  # see `imported_files`
