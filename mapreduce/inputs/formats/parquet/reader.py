"""Parquet. A row group belongs to the segment that its first byte falls in."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

lazy import pyarrow
lazy from pyarrow import parquet
lazy from pyarrow.types import is_struct

from mapreduce.budget import Budget, advise
from mapreduce.errors import Error, missing_extra
from mapreduce.inputs import arrow
from mapreduce.inputs.fields import NoSuchField, first_step
from mapreduce.inputs.formats.parquet import pages
from mapreduce.inputs.readers import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.kernels.columns import as_lines
from mapreduce.sizes import KIB, MIB, format_size
from mapreduce.storage import store_of
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import InputFile

type Convert[T] = Callable[[Any, str, int], T]  # of an array, its file's name and its first row
Leaves = dict[int, bool]  # the stored columns that are read, and whether each lies in a list
_MOST_ROWS = 4096  # in a batch
_GROWTH = 16  # of the rows from one batch to the next
_HEADER_BYTES = 16 * KIB  # read at a time, which is also the whole of a small column


class ParquetReader(Reader):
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

    def _read[T](
        self, file: InputFile, start: int, end: int, reading: Reading, convert: Convert[T]
    ) -> Iterator[T]:
        try:
            table = parquet.ParquetFile(
                _Ranges(file), buffer_size=MIB, pre_buffer=False, page_checksum_verification=True
            )
            path = _path_to(self.field, table.schema_arrow, file)
            leaves = _leaves_under(path, table.schema)
            row_size = (file.size or 0) / max(table.metadata.num_rows, 1)
            for number, row in _groups_in(table.metadata, file, start, end):
                most = _safe_rows(
                    table.metadata.row_group(number), leaves, file, row, reading.budget
                )
                for values in _read_group(table, number, path, reading.budget.window, most):
                    yield convert(values, file.name, row)
                    row += len(values)
                    reading.advance(int(len(values) * row_size))
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise Error(f"{file.name} is damaged, or is not Parquet: {error}") from None
        store_of(file.path).confirm(file)


def _as_batch(values: Any, name: str, row: int) -> Batch:
    return Batch(values.to_pylist(), partial(_place, name, row), row)


def _as_text(values: Any, name: str, row: int) -> Text:
    if not arrow.is_text(values):
        return _as_batch(values, name, row)
    values.validate(full=True)  # reading does not check that it is UTF-8
    return as_lines(values)


def _groups_in(metadata: Any, file: InputFile, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the number and the first row of each of a segment's row groups."""
    row = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        if group.num_rows and start <= _first_byte(group, file) < end:
            yield number, row
        row += group.num_rows


def _path_to(field: str | None, schema: Any, file: InputFile) -> list[str]:
    """Return the names that lead to `field`, through columns and then structs."""
    names = schema.names
    if len(set(names)) < len(names):
        raise Error(f"{file.name}: the column name {max(names, key=names.count)!r} is repeated")
    path, members = [], schema
    while field is not None:
        types = {member.name: member.type for member in members}
        try:
            name, field = first_step(field, types)
        except NoSuchField as error:
            raise Error(f"{file.name}: {error}") from None
        path.append(name)
        members = types[name] if is_struct(types[name]) else ()
    return path


def _leaves_under(path: list[str], schema: Any) -> Leaves:
    wanted = "".join(f"{name}." for name in path)
    return {
        index: leaf.max_repetition_level > 0
        for index, leaf in enumerate(schema)
        if f"{leaf.path}.".startswith(wanted)
    }


def _safe_rows(group: Any, leaves: Leaves, file: InputFile, row: int, budget: Budget) -> int:
    """Return how many rows are sure to fit. Refuse pages that cannot, as each is unpacked whole."""
    batch = budget.record // 2  # since its buffers double as they grow
    weights = _weights(group, leaves, file, batch)
    size = sum(w.pages for w in weights) + max((w.read for w in weights), default=0)
    if size > _room(budget):
        advice = advise(lambda larger: size + arrow.MEMORY // 2 <= _room(larger))  # pyarrow's part
        reason = f"its Parquet pages take {format_size(size)} to unpack, too much for the budget"
        raise Error(f"{_place(file.name, row, 0)}: {reason}; {advice}")
    return int(batch / max(sum(w.row for w in weights), 1))


def _room(budget: Budget) -> int:
    # Pages may also use what is set aside for copies of a largest record, here and in the driver.
    return budget.unpacking + 5 * budget.record


def _weights(group: Any, leaves: Leaves, file: InputFile, room: int) -> list[pages.Weight]:
    stream = io.BufferedReader(_Ranges(file), _HEADER_BYTES)
    try:
        return [pages.weigh(stream, group.column(at), leaves[at], room) for at in leaves]
    except LookupError, TypeError, RecursionError:
        raise ValueError("a page's header cannot be read") from None


def _read_group(table: Any, number: int, path: list[str], size: int, most: int) -> Iterator[Any]:
    """Yield a row group's values, about `size` bytes of them at a time."""
    group = table.metadata.row_group(number)
    most = min(size * group.num_rows // max(group.total_byte_size, 1), _MOST_ROWS, most)
    columns = [".".join(path)] if path else None
    missing = group.num_rows
    for batch in table.iter_batches(1, [number], columns, use_threads=False):
        # A dictionary hides how large rows are, so each batch is also sized by the last.
        fitting = size * len(batch) // max(_own_size(batch), 1)
        table.reader.set_batch_size(max(min(fitting, _GROWTH * len(batch), most), 1))
        missing -= len(batch)
        arrow.release_large_buffers()
        for rows in _halved(batch, 2 * size) if 2 * fitting < len(batch) else [batch]:
            yield _values_at(path, rows)
    if missing:
        raise ValueError(f"row group {number} lacks some of its rows")


def _halved(batch: Any, size: int) -> list[Any]:
    """Cut up a batch whose rows turned out long, since converting it makes further copies."""
    if (middle := len(batch) // 2) and _own_size(batch) > size:
        return _halved(batch[:middle], size) + _halved(batch[middle:], size)
    return [batch]


def _values_at(path: list[str], batch: Any) -> Any:
    values = batch[path[0]] if path else batch
    for name in path[1:]:
        values = values.flatten()[values.type.get_field_index(name)]  # keeps a parent's nulls
    return values


def _own_size(batch: Any) -> int:
    """Leave out categories, which come whole with a batch however few its rows."""
    return sum(getattr(column, "indices", column).nbytes for column in batch.columns)


class _Ranges(io.RawIOBase):
    """An input as a file object that pyarrow can read, wherever it is stored."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._size, self._at = file, file.size or 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> Any:
        size = max(min(size if size >= 0 else self._size, self._size - self._at), 0)
        data = store_of(self._file.path).read_input(self._file, self._at, size)
        self._at += size
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _first_byte(group: Any, file: InputFile) -> int:
    column = group.column(0)
    if column.file_path:
        raise Error(f"{file.name} only describes other files; name those, as in 'folder/*.parquet'")
    if not 0 <= column.data_page_offset < (file.size or 0):  # no segment would read it
        raise ValueError("a row group lies outside the file")
    return int(column.data_page_offset)


def _place(name: str, first_row: int, index: int) -> str:
    return f"{name}, row {first_row + index + 1}"
