"""What a step works with in a worker: its input, collectors, merges and output."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from mapreduce.callbacks.task_state import TaskState
from mapreduce.engine.tasks.heartbeat import Heartbeat
from mapreduce.engine.tasks.sampling import ReportSampler
from mapreduce.engine.tasks.splits import SplitReader, until_deadline
from mapreduce.engine.tasks.task import InputSplit, Output, Task
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.segments import Segment, Stored
from mapreduce.kernels.calls.draws import Draws
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.record_formats import RecordFormat
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.kernels.records import Stream
from mapreduce.kernels.shuffle.collector import Collector
from mapreduce.outputs.formats.base import Encoded, OutputFormat
from mapreduce.outputs.partitions.fields import Partitioning
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import KIB
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import PieceWriter
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run, write_run
from mapreduce.storage.store import is_url
from mapreduce.workers.executor import DriverLink
lazy from mapreduce.engine.tasks.partitioning import MOST_ENCODERS, PartitionWriter
lazy from mapreduce.engine.tasks.skipping import ErrorSkipper
lazy from mapreduce.inputs.grouping import in_lists
lazy from mapreduce.inputs.rejects import RejectWriter
lazy from mapreduce.kernels.shuffle.buckets import BucketCollector
lazy from mapreduce.shuffle.buckets import write_blocks

_RECORD_SLACK = 64 * KIB  # a line of the largest size still fits beside a key
_LEAST_BLOCKS = 32  # in a run, so that even a small one has keys to choose ranges by


class TaskSettings(NamedTuple):
    """What is the same for every task of a job."""

    budget: Budget
    scratch: str
    cuts: Cuts | None
    kept: type[RecordFormat] | None  # of the records for a `Result`, if one is wanted
    output: OutputFormat | None
    seed: int
    has_report: bool
    partitioning: Partitioning | None = None
    skip_errors: int = 0
    keeps_rejects: bool = False
    output_key: str = ""  # under a checkpoint


class TaskContext:
    """One task's buffers and files, each sized to the budget."""

    def __init__(self, settings: TaskSettings, task: Task, link: DriverLink, codec: Codec) -> None:
        self.task, self.codec, self.budget = task, codec, settings.budget
        if task.shares_memory:
            self.budget = self.budget._replace(working=self.budget.working - self.budget.unpacking)
        self._settings, self.scratch, self.kept_format = settings, settings.scratch, settings.kept
        self.draws, self.heartbeat = Draws(settings.seed), Heartbeat(link)
        self.reading = Reading(settings.budget, settings.cuts, codec, self.heartbeat.advance)
        self.output_format, self.output_key = settings.output, settings.output_key
        self.partitioning = settings.partitioning
        if isinstance(task.input, InputSplit):
            self.split = SplitReader(task.input, link, self.reading)

    def begin(self, closing: ExitStack) -> None:
        """Begin a call of the step, whose files `closing` closes. See `Saving` for why several."""
        self._closing, self._partition_encoders = closing, 0
        self.state = TaskState(self.draws)
        self.reading.forget_skips()
        self.report = ReportSampler(self._settings.has_report)
        self.spills: list[Run] = []
        self.next_key: bytes | None = None  # if a reducer stops at the deadline
        allowed = self._settings.skip_errors
        self.skipper = ErrorSkipper(allowed, self.reading, self.state) if allowed else None
        if self._settings.keeps_rejects:
            self.reading.rejects = RejectWriter(self.new_file)

    def segments(self) -> Iterator[Segment]:
        for segment in self.split.segments():
            self.state.path = segment.path if isinstance(segment, Stored) else segment.file.name
            if self.reading.rejects:
                self.reading.rejects.segment += 1
            yield segment
        self.state.path = None

    def batches(self, split: InputSplit) -> Iterator[Batch]:
        """Yield batches, each good until the next: two of a large record might not fit."""
        for segment in self.segments():
            batches = segment.batches(self.reading)
            if split.batch_size:
                batches = in_lists(batches, split.batch_size, self.reading)
            for batch in until_deadline(batches, self.reading):
                self.draws.begin_batch(split.source, segment.file_number, batch.offsets)
                yield batch
                self.draws.end_batch()

    def new_file(self, may_compress: bool = True) -> BlockFile:
        file = BlockFile(self._settings.scratch, self.task.is_large and may_compress)
        # Not `enter_context`, which imports inspect in each new worker.
        return self._closing.push(file)

    def spiller(self, memory: int, combine: Callable[[Stream], Stream] | None = None) -> Spiller:
        """Return a collector whose sorted loads go through `combine` and become runs."""
        file, block, runs = self.new_file(), self.budget.spill_block, list[Run]()
        note = self._noting(runs)

        def spill(records: Stream, size: int) -> None:
            block_size = min(size // _LEAST_BLOCKS + 1, block)
            note(write_run(combine(records) if combine else records, file, block_size))

        return Spiller(self.collector(memory, spill), runs)

    def bucket_spiller(self, memory: int) -> Spiller:
        """Return a collector whose runs are in the order of buckets."""
        file, runs = self.new_file(), list[Run]()
        note, sizes = self._noting(runs), (*self._collector_sizes(memory), self.budget.block)
        return Spiller(
            BucketCollector(*sizes, lambda blocks: note(write_blocks(blocks, file))), runs
        )

    def _noting(self, runs: list[Run]) -> Callable[[list[Run]], None]:
        heartbeat, spills = self.heartbeat, self.spills  # not `self`, which would make a cycle

        def note(written: list[Run]) -> None:
            runs.extend(written)
            spills.extend(written)
            heartbeat.beat()

        return note

    def collector(self, memory: int, spill: Callable[[Stream, int], None]) -> Collector:
        return Collector(*self._collector_sizes(memory), spill)

    def _collector_sizes(self, memory: int) -> tuple[int, int, int]:
        load = memory if self.task.is_large else self.budget.load
        return memory, load, self.budget.record + _RECORD_SLACK

    def read_merged(self, keys: KeyRange) -> Stream:
        return keys.merge(self.budget, self.heartbeat.advance)

    def output(self, is_kept: bool = True) -> OutputWriter:
        return OutputWriter(self, self.kept_format if is_kept else None, self.output_format)

    def output_pieces(self) -> PieceWriter:
        """Return a writer of pieces that are small enough to be divided among the parts."""
        assert self.output_format is not None
        spec = self.output_format.spec
        size = min(self.budget.piece, (spec.part_size or self.budget.task) // 8 + 1)
        is_packed = bool(spec.compression) or self.output_format.converts
        new_file = partial(self.new_file, may_compress=not is_packed)
        return PieceWriter(new_file(), size, None if is_url(self._settings.scratch) else new_file)

    def partition_pieces(self) -> PieceWriter | None:
        """Return a writer for one large partition, unless the task has all that it may."""
        self._partition_encoders += 1
        return self.output_pieces() if self._partition_encoders <= MOST_ENCODERS else None


class Spiller(NamedTuple):
    """Add records to `sink` in any order, then call `finish` for the sorted runs."""

    sink: Collector | BucketCollector
    runs: list[Run]

    def finish(self) -> list[Run]:
        self.sink.flush()
        return self.runs


class OutputWriter:
    """Write records to `writer`, for the `Result` and for the output, then call `finish`."""

    def __init__(
        self, context: TaskContext, kept: type[RecordFormat] | None, output: OutputFormat | None
    ) -> None:
        budget, codec, self._has_output = context.budget, context.codec, output is not None
        self._key = context.output_key
        self._pieces = PieceWriter(context.new_file(), budget.piece)
        self._keeper = self._encoder = self._partitions = None
        if kept is not None:
            self._keeper = RecordWriter(kept(codec), 2 * budget.block, self._pieces.add, None)
        if output is not None and context.partitioning is not None:
            self._spiller = context.spiller(budget.half_collector // 8)
            sink, pieces = self._spiller.sink, context.partition_pieces
            self._partitions = PartitionWriter(
                context.partitioning, output, codec, budget, sink, pieces, self._keeper
            )
        elif output is not None and not (kept and output.is_like(kept)):
            self._encoder = output.encoder(context.output_pieces(), codec, budget, self._keeper)
        first = self._partitions or self._encoder
        writer = first.writer if first else self._keeper
        assert writer is not None
        self.writer = writer

    def finish(self) -> Output:
        if self._keeper:
            self._keeper.flush()
        kept = self._pieces.pieces
        if self._partitions:
            return self._partitions.finish(kept, self._spiller.finish)._replace(key=self._key)
        encoded = self._encoder.finish() if self._encoder else Encoded(kept)
        records = sum(piece.records for piece in encoded.pieces)
        return Output(kept, encoded if self._has_output else None, records, key=self._key)
