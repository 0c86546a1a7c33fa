"""A task as a worker runs it: a step of the job, its source, and the bench that it works at."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from mapreduce import context, machine
from mapreduce.blame import blame
from mapreduce.budget import Budget
from mapreduce.engine.trial import Combiner, Trial, Unchecked
from mapreduce.errors import RecordError
from mapreduce.inputs.reading import Batch, Reading, Skips
from mapreduce.inputs.segments import Segment, Stored
from mapreduce.inputs.windows import Cuts
from mapreduce.kernels.collector import Collector
from mapreduce.kernels.draws import Draws
from mapreduce.kernels.fold import Sampler
from mapreduce.kernels.forms import Form
from mapreduce.kernels.parts import Part
from mapreduce.kernels.records import Stream
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run, write_run
from mapreduce.sizes import KIB
from mapreduce.workers.executor import Link, worker_name
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.kernels.census import Census
lazy from mapreduce.kernels.heaviest import Heaviest

_PULSE_SECONDS = 0.05  # between reports of progress, and samples of memory
_RECORD_SLACK = 64 * KIB  # a line of the largest size still fits beside a key
_LEAST_BLOCKS = 32  # in a run, so that even a small one has keys to choose ranges by


class Stretch(NamedTuple):
    """A map task's source: consecutive segments of one of the job's inputs."""

    input: int
    segments: list[Segment]
    is_open: bool = False  # the task asks for further segments as it goes

    def __str__(self) -> str:
        first, last = self.segments[0], self.segments[-1]
        return str(first) if first is last else f"{first}, up to {last}"

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)


class Task(NamedTuple):
    step: str  # a method of the job
    number: int
    source: Any
    is_large: bool  # its job is, so scratch is compressed and runs are long
    shares_memory: bool  # with a decompressor


class Receipt(NamedTuple):
    value: Any
    worker: str
    seconds: float
    memory: int
    spills: int
    spilled: int
    counters: dict[str, float]
    skips: Skips
    heaviest: list[tuple[int, int, bytes]]  # the bytes, records and key of the largest groups
    censuses: list[Any]
    tokens: set[str]  # of the definitions that its records refer to


Output = tuple[list[Piece], ...]  # a task's records, in each of the job's forms


class Work:
    """All that a worker needs to run any task of a job."""

    def __init__(
        self,
        job: Any,
        budget: Budget,
        scratch: str,
        forms: tuple[type[Form], ...],
        setup: Callable[[], object] | None,
        weighs_keys: bool,
        seed: int,
    ) -> None:
        self.job, self.budget, self.scratch, self.forms = job, budget, scratch, forms
        self.setup, self.weighs_keys = setup, weighs_keys
        self.seed, self.trial = seed, Trial()

    def __call__(self, task: Task, link: Link, table: TokenTable) -> Receipt:
        self.set_up()
        began = time.perf_counter()
        with ExitStack() as files:
            bench = Bench(self, task, link, table, files)
            try:
                with context.entered(bench.context):
                    value = getattr(self.job, task.step)(bench, task.source)
            except RecordError as error:
                blame(error, str(task.source))
        return bench.receipt(value, time.perf_counter() - began)

    def set_up(self) -> None:
        if self.setup is not None:
            try:
                with context.aside():
                    self.setup()
            except BaseException as error:
                blame(error, "setup")
            self.setup = None


class Bench:
    """What a step works with: its input, a collector, a merge and an output, within the budget."""

    def __init__(
        self, work: Work, task: Task, link: Link, table: TokenTable, files: ExitStack
    ) -> None:
        self.task, self.codec, self.budget, self._table = task, table.codec(), work.budget, table
        if task.shares_memory:
            self.budget = work.budget._replace(working=work.budget.working - work.budget.unpacking)
        self.draws = Draws(work.seed)
        self.context = context.TaskContext(self.draws)
        self._work, self._link, self._files = work, link, files
        self._pulse = _Pulse(link)
        self._runs: list[Run] = []
        self._heaviest: list[Any] = []
        self._censuses: list[Any] = []
        cuts: Cuts | None = work.job.cuts
        self.reading = Reading(work.budget, cuts, self.codec, self._pulse.advance)

    def segments(self, stretch: Stretch) -> Iterator[Segment]:
        """Yield the segments. Those of an open stretch are asked for a handful ahead."""
        handful = list(stretch.segments)
        while handful:
            answer = self._link.ask() if stretch.is_open else list
            for segment in handful:
                self.context.path = (
                    segment.path if isinstance(segment, Stored) else segment.file.name
                )
                yield segment
            handful = answer()
        self.context.path = None

    def batches(self, stretch: Stretch) -> Iterator[Batch]:
        """Yield batches, each good until the next: two of a large record might not fit."""
        for segment in self.segments(stretch):
            for batch in segment.batches(self.reading):
                self.draws.begin_batch(stretch.input, segment.file_number, batch.offsets)
                yield batch
                self.draws.end_batch()
                batch.records.clear()

    def new_file(self) -> BlockFile:
        # Not `enter_context`, which imports inspect in each new worker.
        return self._files.push(BlockFile(self._work.scratch, self.task.is_large))

    def spiller(self, memory: int, combine: Callable[[Stream], Stream] | None = None) -> Spiller:
        """Return a collector whose sorted loads go through `combine` and become runs."""
        file, block, pulse, all_runs = self.new_file(), self.budget.block, self._pulse, self._runs
        runs: list[Run] = []

        def spill(records: Stream, size: int) -> None:
            block_size = min(size // _LEAST_BLOCKS + 1, block)
            written = write_run(combine(records) if combine else records, file, block_size)
            runs.extend(written)
            all_runs.extend(written)
            pulse.beat()

        return Spiller(self.collector(memory, spill), runs)

    def collector(self, memory: int, spill: Callable[[Stream, int], None]) -> Collector:
        load = memory if self.task.is_large else self.budget.load
        return Collector(memory, load, self.budget.record + _RECORD_SLACK, spill)

    def merge(self, keys: KeyRange) -> Stream:
        return keys.merge(self.budget, self._pulse.advance)

    def sampler(self, combiner: Combiner) -> Sampler | None:
        """Return what puts `combiner` on trial, if it needs one. Its copies must fit the budget."""
        if combiner in (sum, min, max) or isinstance(combiner, Unchecked):
            return None
        return Sampler(partial(self._work.trial, combiner), self.codec, self.budget.record // 8)

    def weighed(self, stream: Stream, has_suffixes: bool) -> Stream:
        """Return `stream`, noting its largest groups if the job's report will show them."""
        if self._work.weighs_keys:
            stream = Heaviest(stream, has_suffixes)
            self._heaviest.append(stream)
        return stream

    def polled(self, counts: Stream, places: int, longest: int) -> Stream:
        """Return `counts`, taking a census of them if the job's report will show it."""
        if self._work.weighs_keys:
            counts = Census(counts, places, longest)
            self._censuses.append(counts)
        return counts

    def output(self) -> OutputWriter:
        writers = [PieceWriter(self.new_file(), self.budget.piece) for _ in self._work.forms]
        parts: list[Part] = []
        for form, writer in zip(self._work.forms, writers, strict=True):
            twin = parts[-1] if parts else None
            parts.append(Part(form(self.codec), 2 * self.budget.block, writer.add, twin))
        return OutputWriter(parts, writers)

    def receipt(self, value: object, seconds: float) -> Receipt:
        return Receipt(
            value,
            worker_name(os.getpid()),
            seconds,
            max(self._pulse.memory, machine.resident_memory()),
            len(self._runs),
            sum(run.end - run.start for run in self._runs),
            dict(self.context.counters),
            self.reading.skips,
            [group for stream in self._heaviest for group in stream.groups],
            [census.result() for census in self._censuses],
            self._table.used,
        )


class Spiller(NamedTuple):
    sink: Collector
    runs: list[Run]

    def finish(self) -> list[Run]:
        self.sink.flush()
        return self.runs


class OutputWriter:
    """Write records to `part`, then call `finish`."""

    def __init__(self, parts: list[Part], writers: list[PieceWriter]) -> None:
        self.part, self._parts, self._writers = parts[-1], parts, writers

    def finish(self) -> Output:
        for part in self._parts:
            part.flush()
        return tuple(writer.pieces for writer in self._writers)


class _Pulse:
    def __init__(self, link: Link) -> None:
        self.memory = self._unreported = 0
        self._link, self._due = link, time.monotonic() + _PULSE_SECONDS

    def advance(self, size: int) -> None:
        self._unreported += size
        if time.monotonic() > self._due:
            self.beat()

    def beat(self) -> None:
        self.memory = max(self.memory, machine.resident_memory())
        self._link.advance(self._unreported)
        self._unreported, self._due = 0, time.monotonic() + _PULSE_SECONDS
