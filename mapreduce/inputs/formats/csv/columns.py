"""The typed columns of a window: from the kernel if its rows are regular, or else from `Rows`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, cast

lazy import pyarrow

from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats.csv.headers import Header
from mapreduce.inputs.formats.csv.rows import Rows, may_repeat_header
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.kernels.formats.csv_columns import Cells
from mapreduce.resources.sizes import MIB
lazy from mapreduce.inputs.formats.cell_types import BadCell, arrow_type, convert
lazy from mapreduce.inputs.formats.record_batches import array_of

_LARGEST_WINDOW = 2 * MIB  # the kernel keeps a copy, and 8 bytes for each cell
_MAY_BE_NUMBER = re.compile(r"(?i)[\W\d_e]*(nan|inf|infinity)?\W*")

type Types = dict[str, type] | None
type Column = tuple[str, type, int]  # its name, type and index


class Columns:
    """The columns that are read of a regular window. A cell that does not convert raises."""

    def __init__(self, window: Window, cells: Cells, columns: list[Column]) -> None:
        self._window, self._cells, self._columns = window, cells, columns

    def values(self) -> list[list[Any]]:
        return [self._values(*column) for column in self._columns]

    def record_batches(self) -> list[Any]:
        if not self._cells.rows:
            return []
        arrays = [self._array(*column) for column in self._columns]
        return [pyarrow.RecordBatch.from_arrays(arrays, [name for name, _, _ in self._columns])]

    def lines(self, reading: Reading) -> memoryview:
        [(_, _, index)] = self._columns
        self._count_empty_rows(reading)
        return self._cells.lines(index)

    def batch(self, records: list[Any], reading: Reading) -> Batch:
        window, cells = self._window, self._cells
        self._count_empty_rows(reading)
        positions = None if cells.line_count == cells.rows else cells.positions(window.data)
        return Batch(records, window.place, window, positions)

    def _count_empty_rows(self, reading: Reading) -> None:
        if self._cells.empty_rows:
            reading.skips.passed_over["empty_rows"] += self._cells.empty_rows

    def _values(self, name: str, kind: type, index: int) -> list[Any]:
        if kind in (int, float):
            return self._cells.numbers(index, kind is float, partial(convert, name, kind))
        strings = self._cells.strings(index)
        if kind is str:
            return strings
        converted = {cell: convert(name, kind, cell) for cell in set(strings)}  # dates repeat
        return [converted[cell] for cell in strings]

    def _array(self, name: str, kind: type, index: int) -> Any:
        if kind is str:
            parts = self._cells.string_buffers(index)
        elif kind in (int, float):
            parts = self._cells.number_buffers(index, kind is float, partial(convert, name, kind))
        else:
            return array_of(self._values(name, kind, index), kind)
        buffers = [None if part is None else pyarrow.py_buffer(part) for part in parts]
        return pyarrow.Array.from_buffers(arrow_type(kind), self._cells.rows, buffers)


def regular_columns(window: Window, types: Types) -> Columns | None:
    """Split a window in the kernel, unless any of it needs the rules of `Rows`."""
    header = cast(Header, window.header)
    dialect = header.dialect
    if (
        dialect.is_spaced
        or dialect.quoting in ("backslash", "escapes")
        or (header.indexes is None and header.named < header.width)
        or len(window.data) > _LARGEST_WINDOW
        or (not _rejects_header(header, types) and may_repeat_header(window, header))
    ):
        return None
    cells = Cells(header.width, dialect.delimiter, dialect.has_quotes, not dialect.doubts_quotes)
    return Columns(window, cells, _columns(header, types)) if cells.split(window.data) else None


def _rejects_header(header: Header, types: Types) -> bool:
    """Say whether a repeated header would fail as a number, which spares a search for it."""
    if not types or {int, float}.isdisjoint(types.values()):
        return False
    return not any(map(_MAY_BE_NUMBER.fullmatch, [*header.sorted_names, *header.names]))


def row_values(rows: Rows, header: Header, types: Types) -> list[list[Any]]:
    """Return what `Columns.values` would, leaving out the rows that are malformed."""
    columns = _columns(header, types)
    found: Iterable[list[Any]] = rows
    if types:
        found = _converted(rows, columns)
    elif header.indexes is not None:  # so as not to hold the cells that are not read
        found = ([row[index] for index in header.indexes] for row in rows)
    values = [list(column) for column in zip(*found, strict=False)]
    return values[: len(columns)] or [[] for _ in columns]


def _converted(rows: Rows, columns: list[Column]) -> Iterator[list[Any]]:
    for row in rows:
        try:
            yield [convert(name, kind, row[index]) for name, kind, index in columns]
        except BadCell as error:
            rows.reject_last(str(error))


def _columns(header: Header, types: Types) -> list[Column]:
    pairs = zip(header.names, header.read_indexes, strict=True)
    return [(name, (types or {}).get(name, str), index) for name, index in pairs]
