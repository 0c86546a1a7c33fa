"""`mr.count`: count whatever keys a function finds in each record."""

from collections.abc import Callable, Iterator, KeysView, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from mapreduce.arguments import check_functions
from mapreduce.engine.job import names_of
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.tasks.context import Spiller, TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.errors import UsageError, shorten
from mapreduce.jobs.counting import Counting
from mapreduce.jobs.map_output import MapOutput
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.run import Input, Sources, TextPaths, sources_of
from mapreduce.kernels.calls.mapping import map_keys
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.shuffle.runs import Run

type _Several[K] = (
    list[K] | set[K] | frozenset[K] | Iterator[K] | KeysView[K] | ValuesView[K] | None
)

if TYPE_CHECKING:

    class _Options(Settings, total=False):
        top: int | None
        min_count: int
        order: Literal["count", "key"]
        output: PathName | None


@overload
def count[R, K](
    source: Sources[R], keys: Callable[[R], _Several[K]], **options: Unpack[_Options]
) -> Result[tuple[K, int]]: ...
@overload
def count[R, K](
    source: Sources[R], keys: Callable[[R], K | None], **options: Unpack[_Options]
) -> Result[tuple[K, int]]: ...
@overload
def count[K](
    source: TextPaths, keys: Callable[[str], _Several[K]], **options: Unpack[_Options]
) -> Result[tuple[K, int]]: ...
@overload
def count[K](
    source: TextPaths, keys: Callable[[str], K | None], **options: Unpack[_Options]
) -> Result[tuple[K, int]]: ...
def count(
    source: Input | Sequence[Input],
    keys: Callable[[Any], Any],
    *,
    top: int | None = None,
    min_count: int = 1,
    order: Literal["count", "key"] = "count",
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result[tuple[Any, int]]:
    """Return `(key, count)` for the keys that a function finds in each record.

    Args:
        source: A source, paths of text, or a list of sources.
        keys: `keys(record)` returns a key, None for no key, or a list, set or iterator of keys.
        top: Keep only this many of the commonest keys.
        min_count: Drop the keys that are rarer than this.
        order: `"count"` puts the commonest first, ties in key order. `"key"` sorts by key.
        output: A file to write, a folder if it ends in `/`, or `"-"` for stdout.
        **settings: See `Settings`.

    >>> import mapreduce as mr
    >>> list(mr.count(mr.items(["to be", "or not to be"]), str.split, top=2))
    [('be', 2), ('to', 2)]
    """
    job = KeyCount(keys, top, min_count, order)
    return run_job(job, sources_of(source), resolve(settings, output))


class KeyCount(Counting):
    """The job of `mr.count`."""

    name = "count"
    formats = RecordFormats(names=("key", "count"))

    def __init__(self, keys: Callable[[Any], Any], top: int | None, min_count: int, order: str):
        super().__init__(top, min_count, order)
        if not callable(keys):
            raise UsageError(f"keys must be a function, not {shorten(keys)}")
        check_functions(keys=keys)
        self.keys = keys

    def has_mapper(self) -> bool:
        return True

    def count(self, context: TaskContext, split: InputSplit, spiller: Spiller) -> list[Run]:
        pairs = MapOutput(self, context, spiller=spiller)
        for batch in context.batches(split):
            map_keys(batch, self.keys, pairs.emitter, context.skipper)
        return pairs.finish()

    def description(self) -> object:
        return names_of([self.keys])
