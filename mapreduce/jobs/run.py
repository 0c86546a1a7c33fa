"""`mr.run`: the user's own mapper, combiner and reducer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Unpack, overload

from mapreduce.arguments import check_functions, check_plain_functions
from mapreduce.engine.job import Job, names_of
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.errors import UsageError, shorten
from mapreduce.inputs.sources import Paths, Source, as_source
from mapreduce.jobs.combiners.builtin import aggregate_of, mean
from mapreduce.jobs.combiners.checks import Combiner
from mapreduce.jobs.map_only import MapOnly, Mapper
from mapreduce.jobs.map_output import MapOutput, SortKey
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.calls.groups import Groups, reduce_groups
from mapreduce.kernels.calls.mapping import map_pairs
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run

type Input = Source[Any] | Paths
type Sources[R] = Source[R] | Sequence[Source[R]]
type TextPaths = Paths | Sequence[Paths]
type Yields[T] = Iterable[T] | None
type Reducer = Callable[[Any, Any], Yields[Any]]
type _Joined = Sequence[tuple[Input, Mapper | None]]
type _ToPairs[R, K, V] = Callable[[R], Yields[tuple[K, V]]]
type _Reduces[K, V, T] = Callable[[K, Iterator[V]], Yields[T]]

if TYPE_CHECKING:

    class _Options(Settings, total=False):
        sort_values: bool | SortKey
        output: PathName | None


# A combiner need not give what it takes, as `len` shows, so its result is Any.
@overload
def run[R, T](
    source: Sources[R], mapper: Callable[[R], Yields[T]], **options: Unpack[_Options]
) -> Result[T]: ...
@overload
def run[R, K](
    source: Sources[R],
    mapper: _ToPairs[R, K, Any],
    *,
    combiner: Combiner,
    **options: Unpack[_Options],
) -> Result[tuple[K, Any]]: ...
@overload
def run[R, K, V, T](
    source: Sources[R],
    mapper: _ToPairs[R, K, V],
    reducer: _Reduces[K, V, T],
    *,
    combiner: Combiner | None = None,
    **options: Unpack[_Options],
) -> Result[T]: ...
@overload
def run[T](
    source: TextPaths, mapper: Callable[[str], Yields[T]], **options: Unpack[_Options]
) -> Result[T]: ...
@overload
def run[K](
    source: TextPaths,
    mapper: _ToPairs[str, K, Any],
    *,
    combiner: Combiner,
    **options: Unpack[_Options],
) -> Result[tuple[K, Any]]: ...
@overload
def run[K, V, T](
    source: TextPaths,
    mapper: _ToPairs[str, K, V],
    reducer: _Reduces[K, V, T],
    *,
    combiner: Combiner | None = None,
    **options: Unpack[_Options],
) -> Result[T]: ...
@overload
def run[R](source: Sources[R], mapper: None = None, **options: Unpack[_Options]) -> Result[R]: ...
@overload
def run(source: TextPaths, mapper: None = None, **options: Unpack[_Options]) -> Result[str]: ...
@overload
def run[K](
    source: Sources[tuple[K, Any]],
    mapper: None = None,
    *,
    combiner: Combiner,
    **options: Unpack[_Options],
) -> Result[tuple[K, Any]]: ...
@overload
def run[K, V, T](
    source: Sources[tuple[K, V]],
    mapper: None,
    reducer: _Reduces[K, V, T],
    *,
    combiner: Combiner | None = None,
    **options: Unpack[_Options],
) -> Result[T]: ...
@overload
def run[K, V, T](
    source: Sources[tuple[K, V]],
    *,
    reducer: _Reduces[K, V, T],
    combiner: Combiner | None = None,
    **options: Unpack[_Options],
) -> Result[T]: ...
@overload
def run[T = Any](
    source: _Joined,
    mapper: None = None,
    reducer: _Reduces[Any, Any, T] | None = None,
    *,
    combiner: Combiner | None = None,
    **options: Unpack[_Options],
) -> Result[T]: ...
def run(
    source: Input | Sequence[Input] | _Joined,
    mapper: Mapper | None = None,
    reducer: Reducer | None = None,
    *,
    combiner: Combiner | None = None,
    sort_values: bool | SortKey = False,
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result[Any]:
    """Map each record to `(key, value)` pairs, and reduce each key's values, in key order.

    With neither `reducer` nor `combiner`, what `mapper` yields is the output, in input order.

    Args:
        source: A source, paths of text, a list of sources, or a list of `(source, mapper)` pairs.
        mapper: `mapper(record)` yields pairs. With none, the records are the pairs.
        reducer: `reducer(key, values)` yields output records. `values` can be read once.
        combiner: `combiner(values)` returns one value. It must be associative, as `sum` is,
            or be `len`, `mr.mean`, `mr.largest(n)` or a tuple of combiners.
        sort_values: True, or a key function, to sort the values that the reducer gets.
        output: A file to write, a folder if it ends in `/`, or `"-"` for stdout.
        **settings: See `Settings`.

    >>> import mapreduce as mr
    >>> def mapper(word):
    ...     yield len(word), word
    >>> def reducer(length, words):
    ...     yield length, " ".join(words)
    >>> list(mr.run(mr.items(["to", "not", "be"]), mapper, reducer))
    [(2, 'to be'), (3, 'not')]
    >>> dict(mr.run(mr.items([("a", 1), ("b", 5), ("a", 2)]), combiner=sum))
    {'a': 3, 'b': 5}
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
    """Check the user's functions, and return the job that runs them."""
    sort_key = _itself if sort_values is True else None if sort_values is False else sort_values
    check_functions(reducer=reducer)
    check_plain_functions(sort_values=sort_key)
    for mapper in mappers:
        check_functions(mapper=mapper)
    if reducer in (sum, min, max, len, mean):
        raise UsageError(
            "a reducer takes (key, values); pass sum, min, max, len or mr.mean as combiner=..."
        )
    if sort_key and reducer is None:
        raise UsageError("sort_values orders the values that a reducer gets, and there is none")
    if reducer is None and combiner is None:
        return MapOnly(mappers)
    # A combiner leaves one value for each key, which needs no sorting.
    return MapReduce(mappers, reducer, combiner, sort_key if combiner is None else None)


def sources_of(source: object) -> list[Source[Any]]:
    """A list that holds a source is several inputs. A list of paths is one."""
    if isinstance(source, list | tuple) and any(isinstance(one, Source) for one in source):
        return list(map(as_source, source))
    return [as_source(source)]


class MapReduce(ShuffleJob):
    """The job of `mr.run` with a reducer or a combiner. It has a mapper for each input."""

    after_map = frozenset({"reducer"})

    def __init__(
        self,
        mappers: list[Mapper | None],
        reducer: Reducer | None,
        combiner: Combiner | None,
        sort_key: SortKey | None,
    ) -> None:
        self.mappers, self.reducer = mappers, reducer
        self.aggregate = None if combiner is None else aggregate_of(combiner)
        self.sort_key = sort_key

    def has_mapper(self) -> bool:
        return any(mapper is not None for mapper in self.mappers)

    def lacks_combiner(self) -> bool:
        return self.aggregate is None and self.sort_key is None

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        pairs = MapOutput(self, context, self.sort_key)
        for batch in context.batches(split):
            map_pairs(batch, self.mappers[split.source], pairs.emitter, context.skipper)
        return pairs.finish()

    def reduce(self, context: TaskContext, keys: KeyRange) -> Output:
        is_sorted = self.sort_key is not None
        records = self.combined(
            context, context.report.watch_groups(context.read_merged(keys), is_sorted), is_last=True
        )
        output = context.output()
        groups = Groups(records, context.codec, is_sorted)
        context.next_key = reduce_groups(
            groups, self.reducer, output.writer, context.draws, context.reading.bounds.deadline
        )
        return output.finish()

    def description(self) -> object:
        return names_of(self.mappers)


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
