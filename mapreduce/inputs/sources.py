"""Sources: what a job reads. Each can also be iterated, for a look at its records."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, islice
from operator import length_hint
from types import GeneratorType
from typing import Any, Literal, TypedDict, Unpack, overload
lazy from copy import deepcopy

from mapreduce.arguments import check_integer, check_path
from mapreduce.errors import UsageError, shorten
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
lazy from mapreduce.inputs import preview
lazy from mapreduce.inputs.formats.columnar import ColumnarReader

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Errors = Literal["strict", "replace"]
Quoting = Literal["double", "backslash", "none", "escapes"]
_SHOWN = 20
_MOST_LINE_BY_LINE = 10_000  # records; that is slow, but no later line can fail the reading


class Source[T]:
    """What a job reads: a lazy sequence of records of type `T`.

    `text`, `files`, `jsonl`, `csv`, `parquet` and `items` make one, and a job's `Result` is one.
    Iterating reads it in this process, with no job.

    >>> import mapreduce as mr
    >>> source = mr.items(["to be", "or not"])
    >>> isinstance(source, mr.Source), list(source)
    (True, ['to be', 'or not'])
    """

    _has_arrow = False  # its records are record batches

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError

    def head(self, n: int = 10) -> Source[T]:
        """Return a source of the first `n` records, which reads no further and shows them.

        Args:
            n: The most records to read.

        >>> import mapreduce as mr
        >>> list(mr.items(range(10**12)).head(3))
        [0, 1, 2]
        """
        return _Head(self, check_integer("n", n, 0, sys.maxsize))

    def batches(self, size: int = 1000) -> Source[list[T]]:
        """Return a source whose records are lists of consecutive records, each from one file.

        Args:
            size: The most records in a list. One is shorter at the end of a file or of a task's
                share of it, and where it would not fit the budget.

        >>> import mapreduce as mr
        >>> list(mr.items(range(5)).batches(2))
        [[0, 1], [2, 3], [4]]
        """
        if self._has_arrow or isinstance(self, _Batches):
            raise UsageError("this source is in batches already; call .batches() or .arrow() once")
        return _Batches(self, check_integer("size", size, 1, sys.maxsize))

    def arrow(self) -> Source[Any]:
        r"""Return a source whose records are `pyarrow.RecordBatch`es, each from one file.

        It takes no arguments, and needs the `parquet` extra. All batches have one schema: text has
        the column `text`, whole files `path` and `text`, CSV strings except where `types` says,
        JSONL the columns in `types`, and Parquet its own. Other sources have none, and are refused.

        >>> import mapreduce as mr
        >>> from pathlib import Path
        >>> _ = Path("sales.csv").write_text("shop,price\nA,2\nB,3\nA,4\n")
        >>> sales = mr.csv("sales.csv", types={"price": int}).arrow()
        >>> list(mr.run(sales, lambda rows: [(rows["shop"], rows["price"])], combiner=sum))
        [('A', 6), ('B', 3)]
        """
        raise UsageError(
            "Python objects have no schema, so .arrow() is only for files; use .batches(), "
            "or save the records as Parquet and read that with mr.parquet"
        )

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[T]]]:
        """Yield each file's name and records. Only the first `wanted` will be read."""
        yield None, self

    def _plan(self, takes_text: bool) -> Plan:
        raise NotImplementedError

    def _definitions(self) -> Iterable[object]:
        """Return the classes and functions that stored records refer to, for the workers."""
        return ()


class FileSource[T](Source[T]):
    """The records of the files that some paths match. Each job lists the files anew."""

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

    def arrow(self) -> Source[Any]:
        return _ArrowFiles(self._patterns, ColumnarReader(self._reader))

    def _plan(self, takes_text: bool) -> Plan:
        return FilePlan(self._listing(), self._new_reader(), takes_text)

    def _listing(self) -> Listing:
        return Listing(self._patterns, self._reader.has_fields)

    def _new_reader(self) -> Reader:
        return deepcopy(self._reader)  # it caches headers, which may change between jobs


class _ArrowFiles(FileSource[Any]):
    """The rows of files, in record batches."""

    _has_arrow = True

    def arrow(self) -> Source[Any]:
        return self

    def _plan(self, takes_text: bool) -> Plan:
        _refuse_batches(takes_text)
        return super()._plan(takes_text)


class _Batches[T](Source[list[T]]):
    """The records of another source, in lists."""

    def __init__(self, source: Source[T], size: int) -> None:
        self._source, self._size = source, size

    def __iter__(self) -> Iterator[list[T]]:
        for _, lists in self._by_file(sys.maxsize):
            yield from lists

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[list[T]]]]:
        for name, records in self._source._by_file(min(wanted * self._size, sys.maxsize)):
            yield name, map(list, batched(records, self._size, strict=False))

    def _plan(self, takes_text: bool) -> Plan:
        _refuse_batches(takes_text)
        plan = self._source._plan(takes_text)
        plan.batch_size = self._size
        return plan

    def _definitions(self) -> Iterable[object]:
        return self._source._definitions()


def _refuse_batches(takes_text: bool) -> None:
    if takes_text:
        raise UsageError("this job reads text; pass the source without .batches() or .arrow()")


class _Items[T](Source[T]):
    """The objects of an iterable."""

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
    """The first records of another source."""

    def __init__(self, source: Source[T], count: int) -> None:
        self._source, self._count, self._has_arrow = source, count, source._has_arrow

    def arrow(self) -> Source[Any]:
        return self if self._has_arrow else _ArrowHead(self._source.arrow(), self._count)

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
        whole = self._source._plan(takes_text)
        plan = ItemsPlan(self._by_file(self._count), 0, whole.files)
        plan.libraries = whole.libraries if self._has_arrow else 0
        return plan

    def _definitions(self) -> Iterable[object]:
        return self._source._definitions()


class _ArrowHead(_Head[Any]):
    """The first rows of a source of record batches."""

    def _by_file(self, wanted: int) -> Iterator[tuple[str | None, Iterable[Any]]]:
        left = self._count
        files = self._source._by_file(sys.maxsize)
        while left and (file := next(files, None)):
            batches = iter(file[1])
            while left and (batch := next(batches, None)) is not None:
                yield file[0], [batch[:left]]
                left -= min(len(batch), left)


def text(
    paths: Paths, *, skip_rows: int = 0, encoding: str | None = None, errors: Errors = "strict"
) -> Source[str]:
    r"""Read each line as a record, without its line end.

    Args:
        paths: A file, folder, glob, archive or URL, or several. Compressed files are unpacked.
        skip_rows: How many lines to leave out at the start of each file.
        encoding: That of the files; UTF-8 by default.
        errors: With "replace", bytes that cannot be decoded become U+FFFD and do not fail.

    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> _ = Path("poem.txt").write_text("Title\nto be\nor not\n")
    >>> list(mr.text("poem.txt", skip_rows=1))
    ['to be', 'or not']
    """
    return of_format(paths, "text", None, skip_rows=skip_rows, encoding=encoding, errors=errors)


def files(
    paths: Paths, *, encoding: str | None = None, errors: Errors = "strict"
) -> Source[tuple[str, str]]:
    r"""Read each file as one record: its path and its whole text.

    Args:
        paths: A file, folder, glob, archive or URL, or several. Compressed files are unpacked.
        encoding: That of the files; UTF-8 by default.
        errors: With "replace", bytes that cannot be decoded become U+FFFD and do not fail.

    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> _ = Path("note.md").write_text("to be\nor not")
    >>> list(mr.files("note.md"))
    [('note.md', 'to be\nor not')]
    """
    return FileSource(paths, WholeFileReader(encoding, errors))


def jsonl(
    paths: Paths,
    *,
    field: str | None = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, type] | None = None,
    skip_bad: int = 0,
    encoding: str | None = None,
    errors: Errors = "strict",
) -> Source[Any]:
    r"""Read the JSON value on each line as a record.

    Args:
        paths: A file, folder, glob, archive or URL, or several. Compressed files are unpacked.
        field: Read only this field's value. Dots lead into objects, as in `user.name`.
        columns: Read only these fields, as a dict. Not together with `field`.
        types: The type of some fields, as for `csv`. Strings are converted as cells are, and null
            is None. A record that lacks one of them, or has another type there, is malformed.
        skip_bad: How many malformed records may be skipped before reading fails.
        encoding: That of the files; UTF-8 by default.
        errors: With "replace", bytes that cannot be decoded become U+FFFD and do not fail.

    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> _ = Path("posts.jsonl").write_text('{"id": 1, "user": {"name": "Ada"}}\n')
    >>> list(mr.jsonl("posts.jsonl"))
    [{'id': 1, 'user': {'name': 'Ada'}}]
    >>> list(mr.jsonl("posts.jsonl", field="user.name"))
    ['Ada']
    """
    options = {"columns": columns, "types": types, "skip_bad": skip_bad}
    return of_format(paths, "jsonl", field, encoding=encoding, errors=errors, **options)


class _CsvOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    names: Sequence[str] | None
    types: Mapping[str, type] | None
    delimiter: str | None
    quoting: Quoting | None
    skip_rows: int
    skip_bad: int
    encoding: str | None
    errors: Errors


# `str | Any`, as typeshed has for `csv.DictReader`, lets a program store a number in a row.
@overload
def csv(
    paths: Paths, *, field: None = None, **options: Unpack[_CsvOptions]
) -> Source[dict[str, str | Any]]: ...
@overload
def csv(paths: Paths, *, field: str, **options: Unpack[_CsvOptions]) -> Source[str | Any]: ...
@overload
def csv(paths: Paths, *, field: str | None, **options: Unpack[_CsvOptions]) -> Source[Any]: ...
def csv(
    paths: Paths,
    *,
    field: str | None = None,
    columns: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    types: Mapping[str, type] | None = None,
    delimiter: str | None = None,
    quoting: Quoting | None = None,
    skip_rows: int = 0,
    skip_bad: int = 0,
    encoding: str | None = None,
    errors: Errors = "strict",
) -> Source[Any]:
    r"""Read each row as a dict of strings, keyed by the header's names.

    Args:
        paths: A file, folder, glob, archive or URL, or several. Compressed files are unpacked.
        field: Read only this column, as bare strings.
        columns: Read only these columns. Not together with `field`.
        names: The names of the columns, for files that have no header.
        types: The type of some columns, such as `{"price": float}`: `int`, `float`, `bool`, `str`,
            `Decimal`, `date` or `datetime`. An empty cell is None, unless it is a `str`, and
            one that does not convert makes its row malformed.
        delimiter: One ASCII character. By default a comma, semicolon, tab or bar is detected.
        quoting: "double" for `""` inside quotes, "backslash" for `\"`, "none" if quotes are
            only text, or "escapes" for this package's own TSV output, which needs `names`.
        skip_rows: How many rows to leave out at the start of each file, before any header.
        skip_bad: How many malformed rows may be skipped before reading fails.
        encoding: That of the files; UTF-8 by default.
        errors: With "replace", bytes that cannot be decoded become U+FFFD and do not fail.

    >>> import mapreduce as mr
    >>> from pathlib import Path
    >>> _ = Path("people.csv").write_text("name,born\nAda,1815\n")
    >>> list(mr.csv("people.csv"))
    [{'name': 'Ada', 'born': '1815'}]
    >>> list(mr.csv("people.csv", field="name"))
    ['Ada']
    """
    layout = {"columns": columns, "names": names, "delimiter": delimiter, "quoting": quoting}
    cells = {"types": types, "skip_rows": skip_rows, "skip_bad": skip_bad}
    return of_format(paths, "csv", field, encoding=encoding, errors=errors, **layout, **cells)


@overload
def parquet(
    paths: Paths, *, field: None = None, columns: Sequence[str] | None = None
) -> Source[dict[str, Any]]: ...
@overload
def parquet(
    paths: Paths, *, field: str | None, columns: Sequence[str] | None = None
) -> Source[Any]: ...
def parquet(
    paths: Paths, *, field: str | None = None, columns: Sequence[str] | None = None
) -> Source[Any]:
    """Read each row as a dict. This needs the `parquet` extra.

    Args:
        paths: A file, folder, glob or URL, or several.
        field: Read only this field's value. Dots lead into structs, as in `user.name`.
        columns: Read only these fields. Not together with `field`.

    >>> import mapreduce as mr
    >>> import pyarrow.parquet
    >>> table = pyarrow.table({"name": ["Ada"], "born": [1815]})
    >>> pyarrow.parquet.write_table(table, "people.parquet")
    >>> list(mr.parquet("people.parquet"))
    [{'name': 'Ada', 'born': 1815}]
    >>> list(mr.parquet("people.parquet", field="born"))
    [1815]
    """
    return of_format(paths, "parquet", field, columns=columns)


def items[T](iterable: Iterable[T]) -> Source[T]:
    """Read Python objects as records, lazily.

    Args:
        iterable: The records. An iterator, such as a generator, can be read only once.

    >>> import mapreduce as mr
    >>> list(mr.items(n * n for n in range(4)))
    [0, 1, 4, 9]
    """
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
