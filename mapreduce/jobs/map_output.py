"""The map side of the shuffle, for Python keys and values."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mapreduce.engine.tasks.context import Spiller, TaskContext
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.calls.emit import Emitter
from mapreduce.shuffle.runs import Run

SortKey = Callable[[Any], Any]


class MapOutput:
    """A task's output pairs. They are combined, sorted and spilled as runs."""

    def __init__(
        self,
        job: ShuffleJob,
        context: TaskContext,
        sort_key: SortKey | None = None,
        share: float = 1,
        spiller: Spiller | None = None,
    ) -> None:
        budget = context.budget._replace(working=int(context.budget.working * share))
        has_table = sort_key is not None or bool(job.aggregate and job.aggregate.operations)
        memory = budget.half_collector if has_table else budget.collector
        self._spiller = spiller or context.spiller(memory, partial(job.combined, context))
        self.emitter = Emitter(
            budget.table, self._spiller.sink, context.codec, context.draws, job.aggregate, sort_key
        )

    def finish(self) -> list[Run]:
        self.emitter.finish()
        return self._spiller.finish()
