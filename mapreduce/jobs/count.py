"""`mr.count`: count whatever keys a function finds in each record."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack

from mapreduce.arguments import check_functions
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.errors import UsageError, shorten
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.emitting import Emitting
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.run import Input, sources_of
from mapreduce.kernels.calls.mapping import map_keys
from mapreduce.shuffle.runs import Run


def count(
    source: Input | Sequence[Input],
    keys: Callable[[Any], Any],
    *,
    top: int | None = None,
    min_count: int = 1,
    order: Literal["count", "key"] = "count",
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Return `(key, count)` for what `keys(record)` gives.

    A list, set or iterator is several keys, `None` is none, and anything else is one.
    """
    job = KeyCount(keys, top, min_count, order)
    return run_job(job, sources_of(source), resolve(settings, output))


class KeyCount(Counting):
    name = "count"

    def __init__(self, keys: Callable[[Any], Any], top: int | None, min_count: int, order: str):
        super().__init__(top, min_count, order)
        if not callable(keys):
            raise UsageError(f"keys must be a function, not {shorten(keys)}")
        check_functions(keys=keys)
        self.keys = keys

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        emitting = Emitting(self, context)
        for batch in context.batches(split):
            map_keys(batch, self.keys, emitting.emitter)
        return emitting.finish()
