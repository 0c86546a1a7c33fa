"""A job with no shuffle: what the mappers yield is the output, in input order."""

from collections.abc import Callable, Iterable
from typing import Any

from mapreduce.engine.job import Job, JobOutput, names_of
from mapreduce.engine.stage import Stage, Stages
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.kernels.calls.mapping import map_records
from mapreduce.resources.budget import Budget

Mapper = Callable[[Any], Iterable[Any] | None]


class MapOnly(Job):
    """One map stage, with a mapper for each input. None passes its records through."""

    def __init__(self, mappers: list[Mapper | None]) -> None:
        self.mappers = mappers

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        return JobOutput((yield from Stage("map", self.map).values()))

    def has_mapper(self) -> bool:
        return any(mapper is not None for mapper in self.mappers)

    def map(self, context: TaskContext, split: InputSplit) -> Output:
        output, mapper = context.output(), self.mappers[split.source]
        for batch in context.batches(split):
            map_records(batch, mapper, output.writer, context.draws, context.skipper)
        return output.finish()

    def description(self) -> object:
        return names_of(self.mappers)
