"""Parquet. A row group belongs to the segment that its first byte falls in."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from mapreduce.budget import Budget, advise
from mapreduce.errors import Error, missing_extra
from mapreduce.inputs import arrow
from mapreduce.inputs.readers import NoSuchField, Reader, first_step
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.sizes import MIB, format_size
from mapreduce.storage import store_of
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import InputFile

T = TypeVar("T")
Convert = Callable[[Any, Callable[[int], str]], T]  # of an array, and the place of each index
_MOST_ROWS = 4096  # in a batch
_GROWTH = 16  # of the rows from one batch to the next
# A page's header starts with its type and its unpacked size, in Thrift's compact protocol.
_PAGE_HEADER = re.compile(rb"\x15.\x15([\x80-\xff]*[\x00-\x7f])", re.DOTALL)


class ParquetReader(Reader):
    libraries = arrow.MEMORY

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

    def _read(
        self, file: InputFile, start: int, end: int, reading: Reading, convert: Convert[T]
    ) -> Iterator[T]:
        import pyarrow.parquet

        try:
            table = pyarrow.parquet.ParquetFile(
                _Ranges(file), buffer_size=MIB, pre_buffer=False, page_checksum_verification=True
            )
            path = _path_to(self.field, table.schema_arrow, file)
            row_size = (file.size or 0) / max(table.metadata.num_rows, 1)
            for number, row in _groups_in(table.metadata, file, start, end):
                _check_pages(table.metadata.row_group(number), path, file, row, reading.budget)
                for values in _read_group(table, number, path, reading.budget.window):
                    yield convert(values, partial(_place, file.name, row))
                    row += len(values)
                    reading.advance(int(len(values) * row_size))
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise Error(f"{file.name} is damaged, or is not Parquet: {error}") from None


def _as_batch(values: Any, place_of: Callable[[int], str]) -> Batch:
    return Batch(values.to_pylist(), place_of)


def _as_text(values: Any, place_of: Callable[[int], str]) -> Text:
    if not arrow.is_text(values):
        return _as_batch(values, place_of)
    values.validate(full=True)  # reading does not check that it is UTF-8
    return arrow.as_lines(values)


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
    from pyarrow.types import is_struct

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


def _check_pages(group: Any, path: list[str], file: InputFile, row: int, budget: Budget) -> None:
    """Refuse a row group whose first pages cannot fit, since pyarrow unpacks a page whole."""

    def holds(budget: Budget, size: int) -> bool:
        return size <= budget.unpacking + budget.record

    if holds(budget, group.total_byte_size):
        return
    wanted = "".join(f"{name}." for name in path)
    columns = map(group.column, range(group.num_columns))
    size = sum(_first_page(c, file) for c in columns if f"{c.path_in_schema}.".startswith(wanted))
    if not holds(budget, size):
        advice = advise(lambda larger: holds(larger, size + arrow.MEMORY // 2))  # pyarrow's part
        pages = f"Parquet pages of {format_size(size)} are too large for the budget"
        raise Error(f"{_place(file.name, row, 0)}: {pages}; {advice}")


def _first_page(column: Any, file: InputFile) -> int:
    """Return its unpacked size. Damage is left for pyarrow to find."""
    ranges = _Ranges(file)
    ranges.seek(column.dictionary_page_offset or column.data_page_offset)
    header = _PAGE_HEADER.match(ranges.read(8))
    return sum((b & 127) << 7 * at for at, b in enumerate(header[1])) // 2 if header else 0


def _read_group(table: Any, number: int, path: list[str], size: int) -> Iterator[Any]:
    """Yield a row group's values, about `size` bytes of them at a time."""
    group = table.metadata.row_group(number)
    most = min(size * group.num_rows // max(group.total_byte_size, 1), _MOST_ROWS)
    columns = [".".join(path)] if path else None
    missing = group.num_rows
    for batch in table.iter_batches(1, [number], columns, use_threads=False):
        # A dictionary hides how large rows are, so each batch is also sized by the last.
        fitting = size * len(batch) // max(_own_size(batch), 1)
        table.reader.set_batch_size(max(min(fitting, _GROWTH * len(batch), most), 1))
        values = batch[path[0]] if path else batch
        for name in path[1:]:
            values = values.flatten()[values.type.get_field_index(name)]  # keeps a parent's nulls
        missing -= len(values)
        yield values
    if missing:
        raise ValueError(f"row group {number} lacks some of its rows")


def _own_size(batch: Any) -> int:
    """Leave out categories, which come whole with a batch however few its rows."""
    return sum(getattr(column, "indices", column).nbytes for column in batch.columns)


class _Ranges(io.RawIOBase):
    """An input as a file object that pyarrow can read, wherever it is stored."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._size, self._at = file, file.size or 0, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        size = max(min(size if size >= 0 else self._size, self._size - self._at), 0)
        data = store_of(self._file.path).read_input(self._file, self._at, size)
        self._at += size
        return bytes(data)


def _first_byte(group: Any, file: InputFile) -> int:
    column = group.column(0)
    if column.file_path:
        raise Error(f"{file.name} only describes other files; name those, as in 'folder/*.parquet'")
    if not 0 <= column.data_page_offset < (file.size or 0):  # no segment would read it
        raise ValueError("a row group lies outside the file")
    return int(column.data_page_offset)


def _place(name: str, first_row: int, index: int) -> str:
    return f"{name}, row {first_row + index + 1}"
