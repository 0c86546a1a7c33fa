"""`mr.run`: the user's own mapper, combiner and reducer."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Unpack

from mapreduce.arguments import check_functions, check_plain_functions
from mapreduce.engine.job import Job
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.errors import UsageError, shorten
from mapreduce.inputs.sources import Paths, Source, as_source
from mapreduce.jobs.combiners.trial import Unchecked
from mapreduce.jobs.emitting import Emitting, SortKey
from mapreduce.jobs.map_only import MapOnly, Mapper
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.calls.groups import Groups, reduce_groups
from mapreduce.kernels.calls.mapping import map_pairs
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run

Input = Source[Any] | Paths
Reducer = Callable[[Any, Any], Iterable[Any] | None]
Combiner = Callable[[Any], Any]
# Given their own earlier results, these return wrong answers and no error.
_NOT_ASSOCIATIVE = {
    "builtins": ("len", "list", "tuple", "set", "frozenset", "sorted"),
    "collections": ("Counter",),
    "numpy": ("mean", "average", "median", "std", "var"),
    "statistics": ("mean", "fmean", "median", "mode", "stdev", "variance"),
}


def run(
    source: Input | Sequence[Input] | Sequence[tuple[Input, Mapper | None]],
    mapper: Mapper | None = None,
    reducer: Reducer | None = None,
    *,
    combiner: Combiner | None = None,
    sort_values: bool | SortKey = False,
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Map each record to `(key, value)` pairs, and reduce each key's values, in key order.

    With neither `reducer` nor `combiner`, what `mapper` yields is the output, in input order.
    For several inputs, `source` is a list of sources, or of `(source, mapper)` pairs.
    """
    inputs = _inputs(source, mapper)
    job = python_job([mapper for _, mapper in inputs], reducer, combiner, sort_values)
    return run_job(job, [source for source, _ in inputs], resolve(settings, output))


def python_job(
    mappers: list[Mapper | None],
    reducer: Reducer | None,
    combiner: Combiner | None,
    sort_values: bool | SortKey | None,
) -> Job:
    sort_key = _itself if sort_values is True else None if sort_values is False else sort_values
    check_functions(reducer=reducer)
    check_plain_functions(sort_values=sort_key)
    check_combiner(combiner)
    for mapper in mappers:
        check_functions(mapper=mapper)
    if reducer in (sum, min, max):
        raise UsageError("a reducer takes (key, values); pass sum, min or max as combiner=...")
    if sort_key and reducer is None:
        raise UsageError("sort_values orders the values that a reducer gets, and there is none")
    if reducer is None and combiner is None:
        return MapOnly(mappers)
    # A combiner leaves one value for each key, which needs no sorting.
    return MapReduce(mappers, reducer, combiner, None if combiner else sort_key)


def unchecked(combiner: Combiner) -> Combiner:
    """Spare `combiner` its trial: for sketches and samples, whose answer varies with grouping."""
    if not callable(combiner):
        raise UsageError(f"mr.unchecked takes a combiner, not {shorten(combiner)}")
    return combiner if combiner in (sum, min, max) else Unchecked(combiner)


def check_combiner(combiner: Combiner | None) -> None:
    check_functions(combiner=combiner)
    name = getattr(combiner, "__name__", None)
    if name in _NOT_ASSOCIATIVE.get(getattr(combiner, "__module__", ""), ()):
        raise UsageError(
            f"{name} cannot be a combiner, which also gets its own earlier results; "
            "call it in a reducer, or in compute"
        )


def sources_of(source: object) -> list[Source[Any]]:
    """A list that holds a source is several inputs. A list of paths is one."""
    if isinstance(source, list | tuple) and any(isinstance(one, Source) for one in source):
        return list(map(as_source, source))
    return [as_source(source)]


class MapReduce(ShuffleJob):
    def __init__(
        self,
        mappers: list[Mapper | None],
        reducer: Reducer | None,
        combiner: Combiner | None,
        sort_key: SortKey | None,
    ) -> None:
        self.mappers, self.reducer = mappers, reducer
        self.combiner, self.sort_key = combiner, sort_key

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        emitting = Emitting(self, context, self.sort_key)
        for batch in context.batches(split):
            map_pairs(batch, self.mappers[split.input], emitting.emitter)
        return emitting.finish()

    def reduce(self, context: TaskContext, keys: KeyRange) -> Output:
        is_sorted = self.sort_key is not None
        records = self.combined(
            context, context.report.watch_groups(context.merge(keys), is_sorted), is_last=True
        )
        output = context.output()
        groups = Groups(records, context.codec, is_sorted)
        reduce_groups(groups, self.reducer, output.writer, context.draws)
        return output.finish()


def _inputs(source: Any, mapper: Mapper | None) -> list[tuple[Source[Any], Mapper | None]]:
    entries = source if isinstance(source, list | tuple) else ()
    if not any(map(_is_input_with_mapper, entries)):
        return [(one, mapper) for one in sources_of(source)]
    for entry in entries:
        if not _is_input_with_mapper(entry):
            raise UsageError(f"each input must be a (source, mapper) pair, not {shorten(entry)}")
    if mapper is not None:
        raise UsageError("each input has its own mapper; pass the reducer by name: reducer=...")
    return [(as_source(source), mapper) for source, mapper in entries]


def _is_input_with_mapper(entry: object) -> bool:
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    return is_pair and (entry[1] is None or callable(entry[1]))  # type: ignore[index]


def _itself(value: object) -> object:
    return value
