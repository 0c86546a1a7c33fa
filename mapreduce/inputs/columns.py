"""Parquet. A row group belongs to the segment that its first byte falls in."""

import io
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

from mapreduce.errors import Error, missing_extra
from mapreduce.inputs.readers import NoSuchField, Reader, first_step
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.sizes import MIB
from mapreduce.storage import store_of
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import InputFile

_MOST_ROWS = 4096  # in a batch; dictionaries make rows look smaller than they are


class ParquetReader(Reader):
    libraries = 64 * MIB

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if find_spec("pyarrow") is None:
            raise missing_extra("pyarrow", "parquet")

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        if file.size is None or compression_of(file.name):
            raise Error(f"{file.name}: Parquet must be a plain file, not piped or archived")
        return self

    def can_split(self, file: InputFile) -> bool:
        return True

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        import pyarrow.parquet

        try:
            table = pyarrow.parquet.ParquetFile(
                _Ranges(file), buffer_size=MIB, pre_buffer=False, page_checksum_verification=True
            )
            path = _path_to(self.field, table.schema_arrow, file)
            row, rows = 0, table.metadata.num_rows
            for number in range(table.num_row_groups):
                group = table.metadata.row_group(number)
                if group.num_rows and start <= _first_byte(group, file) < end:
                    at = row
                    for records in _read_group(table, number, path, reading.budget.window):
                        yield Batch(records, partial(_place, file.name, at))
                        at += len(records)
                        reading.advance((file.size or 0) * len(records) // max(rows, at, 1))
                    if at != row + group.num_rows:
                        raise ValueError(f"row group {number} lacks some of its rows")
                row += group.num_rows
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise Error(f"{file.name} is damaged, or is not Parquet: {error}") from None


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


def _read_group(table: Any, number: int, path: list[str], size: int) -> Iterator[list[Any]]:
    """Yield a row group's records, about `size` bytes of them at a time."""
    group = table.metadata.row_group(number)
    rows = min(max(size * group.num_rows // max(group.total_byte_size, 1), 1), _MOST_ROWS)
    columns = [".".join(path)] if path else None
    for batch in table.iter_batches(rows, [number], columns, use_threads=False):
        values = batch[path[0]] if path else batch
        for name in path[1:]:
            values = values.flatten()[values.type.get_field_index(name)]  # keeps a parent's nulls
        yield values.to_pylist()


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
