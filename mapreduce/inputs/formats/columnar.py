"""The reader behind `Source.arrow`: another reader's rows, as record batches of one schema."""

from collections.abc import Iterable, Iterator
from typing import Any

lazy import pyarrow

from mapreduce.errors import Error, missing_extra, shorten
from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats import arrow
from mapreduce.inputs.formats.partitions import reader_for
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.formats.record_batches import array_of
from mapreduce.inputs.formats.swelling import admitted
from mapreduce.inputs.grouping import as_one
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.storage.store import InputFile

_ONE_SCHEMA = "but .arrow() needs one schema; pass columns=, or read the files apart"


class ColumnarReader(Reader):
    """Each of its records is a `pyarrow.RecordBatch`."""

    libraries = arrow.MEMORY
    adds_folders = True

    def __init__(self, rows: Reader) -> None:
        if not arrow.is_installed():
            raise missing_extra("pyarrow", "parquet")
        rows.check_schema()
        super().__init__(skip_bad=rows.skip_bad)
        self._rows, self.has_fields = rows, rows.has_fields
        self.can_spool, self.has_large_windows = rows.can_spool, rows.has_large_windows
        self._first: InputFile | None = None
        self._schema: Any = None

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        self._rows.for_file(file, takes_text)
        self._first = self._first or file
        return self

    def settings(self) -> object:
        assert self._first is not None
        self._learn_schema(self._first)
        schema, self._schema = self._schema, None
        return "arrow", self._rows.settings(), list(dict(self._first.partition)), str(schema)

    def is_plain(self, file: InputFile) -> bool:
        return self._rows.is_plain(file)

    def can_split(self, file: InputFile) -> bool:
        return self._rows.can_split(file)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        reading.takes_arrow, reading.is_line_by_line = True, False
        return self._reader_of(file).windows(file, start, end, reading)

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        if (stored := self._rows.stored_batches(file, start, end, reading)) is None:
            return super().batches(file, start, end, reading)
        if self._schema is None and self._first and self._first != file:
            self._learn_schema(self._first)
        return self._completed(stored, file)

    def batches_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Batch]:
        reading.takes_arrow = True
        for window in admitted(windows, self._rows.parsed_size, reading.budget):
            batch = self._reader_of(window.file).parse_arrow(window, reading)
            yield from self._completed([batch], window.file)

    def _reader_of(self, file: InputFile) -> Reader:
        """A folder's field that is asked for by name may also be in the file, as only rows tell."""
        reader = self._rows.for_arrow(file)
        named = {*(reader.wanted or ()), *(reader.types or ())}
        if named.isdisjoint(dict(file.partition)):
            return reader
        return reader_for(file, reader, takes_text=False)

    def _learn_schema(self, first: InputFile) -> None:
        if (empty := self._rows.empty_batch(first)) is not None:
            self._schema = self._with_folders(empty, first).schema

    def _completed(self, batches: Iterable[Batch], file: InputFile) -> Iterator[Batch]:
        for batch in batches:
            if batch.records and len(rows := batch.records.pop()):
                rows = self._conformed(self._with_folders(rows, file), file)
                yield as_one(rows, (batch, 0), (batch, len(rows) - 1))

    def _with_folders(self, rows: Any, file: InputFile) -> Any:
        wanted, folders = self._rows.wanted, dict(file.partition)
        firsts = dict((self._first or file).partition)
        if wanted is None and folders.keys() != firsts.keys():
            both = f"{shorten(list(folders))}, and the first file's {shorten(list(firsts))}"
            raise Error(f"{file.name}: its folders give the fields {both}, {_ONE_SCHEMA}")
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        names = list(wanted or dict.fromkeys([*(self._rows.known_names() or columns), *firsts]))
        arrays = [
            columns[name] if name in columns else array_of([folders[name]] * len(rows), str)
            for name in names
        ]
        return pyarrow.RecordBatch.from_arrays(arrays, names=names)

    def _conformed(self, rows: Any, file: InputFile) -> Any:
        if self._schema is None:
            self._schema = rows.schema
        if rows.schema.equals(self._schema):
            return rows
        own, first = _types_in(rows.schema), _types_in(self._schema)
        for name in own | first:
            if own.get(name) != first.get(name):
                kinds = f"{own.get(name, 'missing')}, and {first.get(name, 'missing')}"
                raise Error(
                    f"{file.name}: the column {name!r} is {kinds} in an earlier file, {_ONE_SCHEMA}"
                )
        return rows.select(self._schema.names)


def _types_in(schema: Any) -> dict[str, Any]:
    return dict(zip(schema.names, schema.types, strict=True))
