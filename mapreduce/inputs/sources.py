"""Sources: what a job reads. Each can also be iterated, for a look at its records."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain, islice
from operator import length_hint
from types import GeneratorType
from typing import Any, Literal

from mapreduce.arguments import check_integer, check_path
from mapreduce.errors import UsageError, shorten
from mapreduce.inputs import preview
from mapreduce.inputs.file_plan import FilePlan
from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.formats.partitions import reader_for
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.formats.registry import ByExtension, reader_of
from mapreduce.inputs.formats.text import WholeFileReader
from mapreduce.inputs.plans import ItemsPlan, Plan
from mapreduce.inputs.reading import Reading
from mapreduce.kernels.codec.values import Codec
from mapreduce.resources import budget
from mapreduce.storage.store import shown

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Errors = Literal["strict", "replace"]
Quoting = Literal["double", "backslash", "none", "escapes"]
_SHOWN = 20
_MOST_LINE_BY_LINE = 10_000  # records; that is slow, but no later line can fail the reading


class Source[T]:
    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError

    def head(self, n: int = 10) -> Source[T]:
        """Return a source of the first `n` records, which reads no further and shows them."""
        return _Head(self, check_integer("n", n, 0, sys.maxsize))

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[T]]]:
        """Yield each file's name and records. Only the first `wanted` will be read."""
        yield None, self

    def _plan(self, takes_text: bool) -> Plan:
        raise NotImplementedError

    def _definitions(self) -> Iterable[object]:
        """Return the classes and functions that stored records refer to, for the workers."""
        return ()


class FileSource[T](Source[T]):
    def __init__(self, paths: Paths, reader: Reader) -> None:
        self._patterns, self._reader = _patterns_of(paths), reader

    def __repr__(self) -> str:
        return f"<mapreduce source of {shorten(list(map(shown, self._patterns)))}>"

    def __iter__(self) -> Iterator[T]:
        for _, records in self._by_file(sys.maxsize):
            yield from records

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[T]]]:
        codec = Codec(pickle.dumps, pickle.loads)
        reading = Reading(budget.divide(None, 1), None, codec, lambda _: None)
        reading.is_line_by_line = wanted <= _MOST_LINE_BY_LINE
        own, listing = self._new_reader(), self._listing()
        try:
            for file in listing.unpacked(reading.budget):
                reader = reader_for(file, own, takes_text=False)
                batches = reader.batches(file, 0, file.size or 0, reading)
                yield file.name, chain.from_iterable(batch.records for batch in batches)
        finally:  # a look at the first records also tells what it skipped
            listing.skips.announce()
            reading.skips.announce()

    def _plan(self, takes_text: bool) -> Plan:
        return FilePlan(self._listing(), self._new_reader(), takes_text)

    def _listing(self) -> Listing:
        return Listing(self._patterns, self._reader.has_fields)

    def _new_reader(self) -> Reader:
        return deepcopy(self._reader)  # one learns from the files, which may change between jobs


class _Items[T](Source[T]):
    def __init__(self, items: Iterable[T]) -> None:
        self._items, self._is_used = items, False

    def __iter__(self) -> Iterator[T]:
        items = self._items
        if self._is_used or (isinstance(items, GeneratorType) and items.gi_frame is None):
            raise UsageError(
                f"mr.items was given {shorten(items)}, which can be read only once, and has been; "
                "make a new one, or pass a list"
            )
        self._is_used = isinstance(items, Iterator)
        return iter(items)

    def _plan(self, takes_text: bool) -> Plan:
        return ItemsPlan(self._by_file(sys.maxsize), length_hint(self._items))

    def head(self, n: int = 10) -> Source[T]:
        if isinstance(self._items, Iterator):  # showing the records must not use them up
            return _Items(list(super().head(n))).head(n)
        return super().head(n)


class _Head[T](Source[T]):
    def __init__(self, source: Source[T], count: int) -> None:
        self._source, self._count = source, count

    def __iter__(self) -> Iterator[T]:
        for _, records in self._by_file(self._count):
            yield from records

    def __repr__(self) -> str:
        first = list(self.head(_SHOWN + 1))
        return preview.as_text(self._title(), first[:_SHOWN], len(first) > _SHOWN)

    def _repr_html_(self) -> str:
        return preview.as_html(self._title(), self.head(_SHOWN))

    def _title(self) -> str:
        return f"the first {self._count:,} of a source's records"

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[T]]]:
        left = min(wanted, self._count)
        files = self._source._by_file(left)

        def counted(records: Iterable[T]) -> Iterator[T]:
            nonlocal left
            for record in islice(records, left):
                left -= 1
                yield record

        while left and (file := next(files, None)):
            yield file[0], counted(file[1])

    def _plan(self, takes_text: bool) -> Plan:
        return ItemsPlan(self._by_file(self._count), 0, self._source._plan(takes_text).files)

    def _definitions(self) -> Iterable[object]:
        return self._source._definitions()


def text(
    paths: Paths, *, skip_rows: int = 0, encoding: str | None = None, errors: Errors = "strict"
) -> Source[str]:
    """Read lines, without their ends."""
    return of_format(paths, "text", None, skip_rows=skip_rows, encoding=encoding, errors=errors)


def files(
    paths: Paths, *, encoding: str | None = None, errors: Errors = "strict"
) -> Source[tuple[str, str]]:
    """Read each file as one record: its path and its whole text."""
    return FileSource(paths, WholeFileReader(encoding, errors))


def jsonl(
    paths: Paths,
    *,
    field: str | None = None,
    columns: Sequence[str] | None = None,
    skip_bad: int = 0,
    encoding: str | None = None,
    errors: Errors = "strict",
) -> Source[Any]:
    """Read the JSON value on each line, or one field of it, such as `user.name`."""
    options = {"columns": columns, "skip_bad": skip_bad}
    return of_format(paths, "jsonl", field, encoding=encoding, errors=errors, **options)


def csv(
    paths: Paths,
    *,
    field: str | None = None,
    columns: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    quoting: Quoting | None = None,
    skip_rows: int = 0,
    skip_bad: int = 0,
    encoding: str | None = None,
    errors: Errors = "strict",
) -> Source[Any]:
    """Read each row as a dict of strings, or one column of it."""
    options: dict[str, Any] = {
        "columns": columns,
        "names": names,
        "delimiter": delimiter,
        "quoting": quoting,
    }
    options |= {"skip_rows": skip_rows, "skip_bad": skip_bad}
    return of_format(paths, "csv", field, encoding=encoding, errors=errors, **options)


def parquet(
    paths: Paths, *, field: str | None = None, columns: Sequence[str] | None = None
) -> Source[Any]:
    """Read each row as a dict, or one field of it."""
    return of_format(paths, "parquet", field, columns=columns)


def items[T](iterable: Iterable[T]) -> Source[T]:
    """Read Python objects, lazily."""
    if not isinstance(iterable, Iterable):
        raise UsageError(f"mr.items takes an iterable, not {shorten(iterable)}")
    if remedy := _remedy_for(iterable):
        raise UsageError(f"mr.items would read this {type(iterable).__name__}'s {remedy}")
    return _Items(iterable)


def _remedy_for(iterable: object) -> str | None:
    """Explain an iterable that does not yield what it seems to hold."""
    if isinstance(iterable, Mapping):
        return "keys alone; pass its .items(), .keys() or .values()"
    if hasattr(type(iterable), "columns") and hasattr(type(iterable), "shape"):
        return "columns, not its rows; pass frame.itertuples(), or in Polars frame.iter_rows()"
    return None


def of_format(paths: Paths, name: str | None, field: str | None, **options: Any) -> Source[Any]:
    """Read the format `name`. With none, a table's options or a `field` tell it."""
    options = {option: value for option, value in options.items() if value is not None}
    if name is None and options.keys() & {"names", "delimiter", "quoting"}:
        name = "csv"
    if name is None and field is not None:
        return FileSource(paths, ByExtension(field=field, **options))
    return FileSource(paths, reader_of("text" if name is None else name, field=field, **options))


def as_source(source: object) -> Source[Any]:
    return source if isinstance(source, Source) else text(source)  # type: ignore[arg-type]


def _patterns_of(paths: Any) -> list[str]:
    if isinstance(paths, str | bytes | os.PathLike):
        paths = [paths]
    if isinstance(paths, set | frozenset):
        paths = sorted(paths, key=str)  # a set's own order differs from run to run
    listed = list(paths) if isinstance(paths, Iterable) and not hasattr(paths, "read") else [paths]
    for path in listed:
        if not isinstance(path, str | bytes | os.PathLike):
            raise UsageError(f"{shorten(path)} is not a path; for Python objects use mr.items(...)")
    if not listed:
        raise UsageError("the list of input paths is empty")
    return [check_path("an input", path) for path in listed]
