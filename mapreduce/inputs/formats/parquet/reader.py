"""Parquet. A row group belongs to the segment where the first column that is read starts."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

lazy import pyarrow
lazy from pyarrow import parquet

from mapreduce.callbacks.arrow_types import HasNanoseconds, columns_in_microseconds, retyped
from mapreduce.errors import Error, missing_extra
from mapreduce.inputs.formats import arrow
from mapreduce.inputs.formats.parquet import pages
from mapreduce.inputs.formats.parquet.selection import Selection, as_string
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.places import Position
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.kernels.formats.string_columns import as_lines
from mapreduce.resources.budget import Budget, advise
from mapreduce.resources.sizes import KIB, MIB, format_size
from mapreduce.storage import store_of
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import InputFile
lazy from mapreduce.storage.members import Passing, Seekable

# Takes a batch, its file's name and the number of its first row.
type Convert[T] = Callable[[Selection, Any, str, int], T]
Leaves = dict[int, int]  # the stored columns that are read, and in how many lists each lies
_MOST_ROWS = 4096  # in a batch
_MOST_ARROW_ROWS = 65_536
_SIGNATURE = 28  # bytes after the plain footer of a file with encrypted columns
_GROWTH = 16  # of the rows from one batch to the next
_HEADER_BYTES = 16 * KIB  # read at a time, which is also the whole of a small column


class ParquetReader(Reader):
    """Reads row groups in batches that are sized to fit the budget."""

    libraries = arrow.MEMORY
    has_large_windows = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if not arrow.is_installed():
            raise missing_extra("pyarrow", "parquet")

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        if file.size is None or compression_of(file.name):
            raise Error(f"{file.name}: Parquet must be a plain file, not piped or archived")
        return self

    def can_split(self, file: InputFile) -> bool:
        return True

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        return self._read(file, start, end, reading, _as_batch)

    def texts(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Text]:
        return self._read(file, start, end, reading, _as_text)

    def stored_batches(
        self, file: InputFile, start: int, end: int, reading: Reading
    ) -> Iterator[Batch]:
        return self._read(file, start, end, reading, _as_columns)

    def empty_batch(self, file: InputFile) -> Any:
        if isinstance(file.member, Passing):
            return None
        with _explained(file):
            table = _open(file)
            selection = self._select(table, file)
            schema = table.reader.read_row_groups([], selection.leaves, use_threads=False).schema
        arrays = [pyarrow.nulls(0, kind) for kind in schema.types]
        return selection.columns(pyarrow.RecordBatch.from_arrays(arrays, names=schema.names))

    def _read[T](
        self, file: InputFile, start: int, end: int, reading: Reading, convert: Convert[T]
    ) -> Iterator[T]:
        with _explained(file):
            table = _open(file)
            selection = self._select(table, file)
            leaves = {at: table.schema.column(at).max_repetition_level for at in selection.leaves}
            _refuse_encrypted(table, selection.leaves, file)
            row_size = (file.size or 0) / max(table.metadata.num_rows, 1)
            groups = _groups_in(table.metadata, min(leaves, default=0), file, start, end)
            for batch, row in _bounded(
                table, groups, leaves, file, reading, convert is _as_columns
            ):
                yield convert(selection, batch, file.name, row)
                reading.advance(int(len(batch) * row_size))
        store_of(file.path).confirm(file)

    def _select(self, table: Any, file: InputFile) -> Selection:
        schema, columns = table.schema_arrow, self.columns
        if added := dict(file.partition).keys() - set(schema.names):  # by its folders, later
            if self.wanted and added.issuperset(self.wanted):
                return Selection(schema, None, schema.names[:1])  # which tells the number of rows
            columns = columns and tuple(name for name in columns if name not in added)
        try:
            return Selection(schema, self.field, columns)
        except Error as error:
            raise Error(f"{file.name}: {error}") from None


@contextmanager
def _explained(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        if "encrypted metadata" in str(error):
            raise Error(f"{file.name} is encrypted; decrypt it first") from None
        raise Error(f"{file.name} is damaged, or is not Parquet: {error}") from None


def _open(file: InputFile) -> Any:
    return parquet.ParquetFile(
        Seekable(file, memoryview),
        buffer_size=MIB,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside 1677 to 2262
    )


def _refuse_encrypted(table: Any, leaves: list[int], file: InputFile) -> None:
    """pyarrow raises an error on reading an encrypted column, but aborts on describing one."""
    footer = store_of(file.path).read_input(file, (file.size or 0) - 8, 4)
    if int.from_bytes(footer, "little") - table.metadata.serialized_size != _SIGNATURE:
        return
    try:
        next(table.reader.iter_batches(1, range(table.num_row_groups), leaves, False), None)
    except OSError:
        remedy = "decrypt it first, or name only plain columns with --field or columns="
        raise Error(f"{file.name} has an encrypted column; {remedy}") from None


def _as_batch(selection: Selection, batch: Any, name: str, row: int) -> Batch:
    try:
        records = selection.records(columns_in_microseconds(batch))
        return Batch(records, partial(_place, name, row), row, size=_own_size(batch))
    except HasNanoseconds as error:
        reason = error.reason
        remedy = "read it with .arrow(), which keeps them, or leave it out with --field or columns="
    except OverflowError:
        reason = "a date or time is outside Python's years 1 to 9999"
        remedy = "leave its column out with --field or columns="
    raise Error(f"{name}, rows {row + 1} to {row + len(batch)}: {reason}; {remedy}")


def _as_columns(selection: Selection, batch: Any, name: str, row: int) -> Batch:
    batch.validate(full=True)  # reading does not check that text is UTF-8
    return Batch([selection.columns(batch)], partial(_place, name, row), row)


def _as_text(selection: Selection, batch: Any, name: str, row: int) -> Text:
    values = selection.array(batch)
    if not arrow.is_text(values):
        batch = _with_strings(batch)
        values = selection.array(batch)
    if not arrow.is_text(values):
        return _as_batch(selection, batch, name, row)
    values.validate(full=True)  # reading does not check that it is UTF-8
    return as_lines(values)


def _with_strings(batch: Any) -> Any:
    """Impala and older writers store text as plain bytes."""
    if (schema := retyped(batch.schema, as_string)) is not None:
        with suppress(pyarrow.ArrowInvalid):  # the record that is no text is then refused by itself
            return batch.cast(schema)
    return batch


def _groups_in(
    metadata: Any, leaf: int, file: InputFile, start: int, end: int
) -> Iterator[tuple[int, int, int]]:
    """Yield the number, first byte and first row of each of a segment's row groups."""
    row = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if group.num_rows and start <= (byte := _first_byte(group.column(leaf), file)) < end:
            yield number, byte, row
        row += group.num_rows


def _bounded(
    table: Any,
    groups: Iterator[tuple[int, int, int]],
    leaves: Leaves,
    file: InputFile,
    reading: Reading,
    is_arrow: bool,
) -> Iterator[tuple[Any, int]]:
    """Yield the batches within the reading's bounds and deadline, each with its first row."""
    for number, reading.bounds.row_group, row in groups:
        group = table.metadata.row_group(number)
        if row + group.num_rows <= reading.bounds.low:
            continue
        most = _safe_rows(group, leaves, file, row, reading.budget)
        size = reading.budget.window
        for batch in _read_group(table, number, list(leaves), size, most, is_arrow):
            first, after = max(row, reading.bounds.low), row + len(batch)
            if first >= reading.bounds.high or (first < after and reading.bounds.stops_at(first)):
                return
            if first < after:
                yield batch[first - row : min(after, reading.bounds.high) - row], first
            row = after


def _safe_rows(group: Any, leaves: Leaves, file: InputFile, row: int, budget: Budget) -> int:
    """Return how many rows are sure to fit. Refuse pages that cannot, as each is unpacked whole."""
    batch = budget.record // 2  # since its buffers double as they grow
    footprints = _footprints(group, leaves, file, batch)
    size = sum(f.pages for f in footprints) + max((f.read for f in footprints), default=0)
    if size > _room(budget):
        advice = advise(lambda larger: size + arrow.MEMORY // 2 <= _room(larger))  # for pyarrow
        reason = f"its Parquet pages take {format_size(size)} to unpack, too much for the budget"
        raise Error(f"{_place(file.name, row, 0)}: {reason}; {advice}")
    return int(batch / max(sum(f.row for f in footprints), 1))


def _room(budget: Budget) -> int:
    # Pages may also use what is set aside for copies of a largest record, here and in the driver.
    return budget.unpacking + 5 * budget.record


def _footprints(group: Any, leaves: Leaves, file: InputFile, room: int) -> list[pages.Footprint]:
    stream = io.BufferedReader(Seekable(file, memoryview), _HEADER_BYTES)
    try:
        return [pages.measure(stream, group.column(at), leaves[at], room) for at in leaves]
    except LookupError, TypeError, RecursionError:
        raise ValueError("a page's header cannot be read") from None


def _read_group(
    table: Any, number: int, leaves: list[int], size: int, most: int, is_arrow: bool
) -> Iterator[Any]:
    """Yield a row group's rows, about `size` bytes of them at a time."""
    group = table.metadata.row_group(number)
    stored = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
    most = min(
        size * group.num_rows // max(stored, 1), _MOST_ARROW_ROWS if is_arrow else _MOST_ROWS, most
    )
    missing = group.num_rows
    first = max(most, 1) if is_arrow else 1  # which is sure to fit, unless it becomes objects
    for batch in table.reader.iter_batches(first, [number], leaves, use_threads=False):
        # A dictionary hides how large rows are, so each batch is also sized by the last.
        fitting = size * len(batch) // max(_own_size(batch), 1)
        table.reader.set_batch_size(max(min(fitting, _GROWTH * len(batch), most), 1))
        missing -= len(batch)
        arrow.release_large_buffers()
        yield from _halved(batch, 2 * size) if 2 * fitting < len(batch) else [batch]
    if missing:
        raise ValueError(f"row group {number} lacks some of its rows")


def _halved(batch: Any, size: int) -> list[Any]:
    """Cut up a batch whose rows turned out long, since converting it makes further copies."""
    if (middle := len(batch) // 2) and _own_size(batch) > size:
        return _halved(batch[:middle], size) + _halved(batch[middle:], size)
    return [batch]


def _own_size(batch: Any) -> int:
    """Leave out categories, which come whole with a batch however few its rows."""
    return sum(getattr(column, "indices", column).nbytes for column in batch.columns)


def _first_byte(column: Any, file: InputFile) -> int:
    if column.file_path:
        raise Error(f"{file.name} only describes other files; name those, as in 'folder/*.parquet'")
    if not 0 <= column.data_page_offset < (file.size or 0):  # no segment would read it
        raise ValueError("a row group lies outside the file")
    return int(column.data_page_offset)


def _place(name: str, first_row: int, index: int) -> Position:
    return Position(name, first_row + index + 1, "row")
