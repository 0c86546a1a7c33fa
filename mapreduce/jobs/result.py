"""A finished job's records, on disk."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Self, Unpack, cast

from mapreduce import report
from mapreduce.engine.execute import Outcome, execute
from mapreduce.engine.job import Job
from mapreduce.engine.settings import Options, PathName, Settings, resolve
from mapreduce.errors import Error
from mapreduce.inputs.plans import Plan, StoredPlan
from mapreduce.inputs.sources import Source
from mapreduce.shuffle.pieces import chunks_of
from mapreduce.workers.shipping.codec import codec_for
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.engine.stats import Stats
lazy from mapreduce.inputs import preview
lazy from mapreduce.jobs.map_only import MapOnly
lazy from mapreduce.outputs.formats.parquet.stream import ArrowStream

_SHOWN = 10
_INHERITED = ("workers", "memory", "scratch", "cluster", "progress", "header")  # by `save`


def run_job(job: Job, sources: Sequence[Source[Any]], options: Options) -> Result[Any]:
    try:
        return Result(execute(job, sources, options, report.renderer(options)), options)
    except Error as error:
        # The message says it all, and the engine's frames would bury it.
        raise error.with_traceback(None) from error.__cause__


def records_of(outcome: Outcome) -> Iterator[Any]:
    record_format = outcome.formats.kept(codec_for(TokenTable(may_grow=False)))
    for chunk in chunks_of(outcome.pieces):
        yield from record_format.read(chunk)


class Result[T](Source[T]):
    """A finished job's records, on disk. It can be read many times, and be another job's source.

    Its files go when it is closed or collected, or when the program exits.

    Attributes:
        stats: The job's figures: see `Stats`.
        counters: The totals of `mr.counter` by name, 0 where absent.

    >>> import mapreduce as mr
    >>> squares = mr.run(mr.items([1, 2, 3]), lambda n: [n * n])
    >>> len(squares), list(squares)
    (3, [1, 4, 9])
    >>> list(mr.run(squares, lambda n: [-n]))
    [-1, -4, -9]
    """

    def __init__(self, outcome: Outcome, options: Options) -> None:
        self._outcome, self._is_kept = outcome, options.keep
        self._schema, self._stream = options.schema, cast("ArrowStream | None", None)
        self._settings = {name: getattr(options, name) for name in _INHERITED}
        self.stats: Stats = cast("Stats", outcome.stats)
        self.counters: Mapping[str, float] = Counter(outcome.stats["counters"])

    def __len__(self) -> int:
        return self.stats["output_records"]

    def __iter__(self) -> Iterator[T]:
        try:
            yield from records_of(self._open())
        except Error:
            self._open()  # raises a clearer error if it was closed meanwhile
            raise

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Stream the records to Polars, DuckDB or pyarrow, as a table with one schema.

        Args:
            requested_schema: A capsule of the schema that the reader would like.

        >>> import mapreduce as mr, pyarrow
        >>> pyarrow.table(mr.count(mr.items("aba"), str.upper)).to_pydict()
        {'key': ['A', 'B'], 'count': [2, 1]}
        """
        formats = self._open().formats
        if self._stream is None:
            self._stream = ArrowStream(self, formats, self._settings["header"], self._schema)
        return self._stream.reader(self).__arrow_c_stream__(requested_schema)

    def save(self, path: PathName, **settings: Unpack[Settings]) -> None:
        """Write the records as `output=path` would have.

        Args:
            path: A file, a folder if it ends in `/`, or `"-"` for stdout. Its extensions pick
                the format and the compression.
            **settings: See `Settings`. The job's workers, memory and cluster are the defaults.

        >>> import mapreduce as mr
        >>> mr.count(mr.items("aba"), str.upper).save("counts.jsonl.gz")
        >>> list(mr.jsonl("counts.jsonl.gz"))
        [['A', 2], ['B', 1]]
        """
        options = resolve(self._settings | settings, path)._replace(keep=False)
        if (spec := options.writing) and spec.format == "parquet" and spec.schema is None:
            options = options._replace(writing=spec._replace(schema=self._schema))
        job = MapOnly([None])
        job.formats = self._open().formats
        run_job(job, [self], options)

    def close(self) -> None:
        """Free the records' disk space now, as the end of a `with` block does.

        >>> import mapreduce as mr
        >>> result = mr.run(mr.items([1, 2, 3]))
        >>> result.close()
        >>> list(result)
        Traceback (most recent call last):
        mapreduce.errors.Error: this Result has been closed, and its records are gone
        """
        self._outcome.scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return preview.as_text(self._title(), self._first(), len(self) > _SHOWN)

    def _repr_html_(self) -> str:
        return preview.as_html(self._title(), self._first())

    def __reduce__(self) -> Any:
        raise TypeError("a Result belongs to its process; use list(result) or dict(result)")

    def _title(self) -> str:
        state = (
            ""
            if self._outcome.scratch.close.alive
            else ", closed"
            if self._is_kept
            else ", not kept"
        )
        return f"Result of {len(self):,} record{'' if len(self) == 1 else 's'}{state}"

    def _first(self) -> Iterable[Any]:
        return islice(self, _SHOWN) if self._outcome.scratch.close.alive else ()

    def _open(self) -> Outcome:
        if not self._is_kept:
            raise Error("with keep=False a Result has no records; read the output instead")
        if not self._outcome.scratch.close.alive:
            raise Error("this Result has been closed, and its records are gone")
        return self._outcome

    def _plan(self, takes_text: bool) -> Plan:
        return StoredPlan(
            self._open().pieces, self._outcome.formats.kept, self._outcome.is_checkpointed
        )

    def _definitions(self) -> Iterable[object]:
        return self._outcome.definitions
