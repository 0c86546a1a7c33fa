"""A job with no shuffle: what the mappers yield is the output, in input order."""

from collections.abc import Callable, Iterable
from typing import Any

from mapreduce.engine.driver import Driver
from mapreduce.engine.job import Job
from mapreduce.engine.task import Bench, Output, Stretch
from mapreduce.kernels.mapping import map_records

Mapper = Callable[[Any], Iterable[Any] | None]


class MapOnly(Job):
    def __init__(self, mappers: list[Mapper | None]) -> None:
        self.mappers = mappers

    def drive(self, driver: Driver) -> list[Output]:
        return driver.map(self.map)

    def map(self, bench: Bench, stretch: Stretch) -> list[Output]:
        output = bench.output()
        for batch in bench.batches(stretch):
            map_records(batch, self.mappers[stretch.input], output.part, bench.draws)
        return [output.finish()]
