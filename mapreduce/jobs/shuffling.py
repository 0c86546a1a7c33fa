"""The base of the jobs that bring equal keys together: map, shuffle, reduce."""

from functools import cached_property

from mapreduce.callbacks.aggregates import Aggregate
from mapreduce.engine.job import Job, JobOutput
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import shuffle
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.jobs.combiners.trial import Trial
from mapreduce.kernels.codec import keys as key_codec
from mapreduce.kernels.combine.combined import Combined
from mapreduce.kernels.records import Stream
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run, write_run


class ShuffleJob(Job):
    """A job with a shuffle. A subclass gives `map` and `reduce`, or lists its own stages."""

    aggregate: Aggregate | None = None  # the combiner

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        runs = yield from joined(Stage("map", self.map))
        ranges = yield from shuffle(runs, budget, self.merge, self.group_of)
        reduce = Stage("reduce", self.reduce, ranges, is_divisible=True)
        return JobOutput((yield from reduce.values()))

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        raise NotImplementedError

    def reduce(self, context: TaskContext, keys: KeyRange) -> Output:
        raise NotImplementedError

    def merge(self, context: TaskContext, keys: KeyRange) -> list[Run]:
        """Make one combined run of several, when there are too many to merge at once."""
        merged = self.combined(context, context.read_merged(keys))
        return write_run(merged, context.new_file(), context.budget.block)

    def has_combiner(self) -> bool:
        return self.aggregate is not None

    def combined(self, context: TaskContext, stream: Stream, is_last: bool = False) -> Stream:
        if self.aggregate is None:
            return stream
        sampler = self._trial.sampler(self.aggregate, context.codec, context.budget)
        return Combined(stream, self.aggregate, context.codec, context.draws, sampler, is_last)

    @cached_property
    def _trial(self) -> Trial:
        return Trial()

    def group_of(self, key: bytes) -> bytes:
        """Cut a key down to its reducer's group, so that no range's bound splits a group."""
        return bytes(key_codec.group_of(key))
