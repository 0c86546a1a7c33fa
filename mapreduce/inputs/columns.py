"""Parquet. A row group belongs to the segment that its first byte falls in."""

import io
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

from mapreduce.errors import Error, missing_extra
from mapreduce.inputs.readers import NoSuchField, Reader, field_of
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.sizes import MIB
from mapreduce.storage import store_of
from mapreduce.storage.store import InputFile

_MOST_ROWS = 4096  # in a batch; dictionaries make rows look smaller than they are


class ParquetReader(Reader):
    libraries = 64 * MIB

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if find_spec("pyarrow") is None:
            raise missing_extra("pyarrow", "parquet")

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        if not super().can_split(file):
            raise Error(f"{file.name}: Parquet must be a plain file, not empty, piped or archived")
        return self

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        import pyarrow.parquet

        try:
            table = pyarrow.parquet.ParquetFile(_Ranges(file), buffer_size=MIB, pre_buffer=False)
            columns = self._columns(table.schema_arrow.names, file)
            first_row = 0
            for number in range(table.num_row_groups):
                group = table.metadata.row_group(number)
                if group.num_rows and start <= _first_byte(group) < end:
                    yield from self._read_group(table, number, columns, file, first_row, reading)
                first_row += group.num_rows
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise Error(f"{file.name} is damaged, or is not Parquet: {error}") from None

    def _columns(self, names: list[str], file: InputFile) -> list[str] | None:
        if len(set(names)) < len(names):
            raise Error(f"{file.name}: the column name {max(names, key=names.count)!r} is repeated")
        if self.field is None:
            return None
        column = self.field if self.field in names else self.field.partition(".")[0]
        if column not in names:
            raise Error(f"{file.name}: {NoSuchField(self.field, names)}")
        return [column]

    def _read_group(
        self,
        table: Any,
        number: int,
        columns: list[str] | None,
        file: InputFile,
        row: int,
        reading: Reading,
    ) -> Iterator[Batch]:
        group = table.metadata.row_group(number)
        rows = reading.budget.window * group.num_rows // max(group.total_byte_size, 1)
        rows = min(max(rows, 1), _MOST_ROWS)
        for batch in table.iter_batches(rows, [number], columns, use_threads=False):
            yield Batch(self._records(batch, file), partial(_place, file.name, row))
            row += len(batch)
            reading.advance((file.size or 0) * len(batch) // table.metadata.num_rows)

    def _records(self, batch: Any, file: InputFile) -> list[Any]:
        if self.field is None:
            return list(batch.to_pylist())
        if self.field in batch.schema.names:
            return list(batch[self.field].to_pylist())
        try:
            return [field_of(record, self.field) for record in batch.to_pylist()]
        except NoSuchField as error:
            raise Error(f"{file.name}: {error}") from None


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


def _first_byte(group: Any) -> int:
    return int(group.column(0).data_page_offset)


def _place(name: str, first_row: int, index: int) -> str:
    return f"{name}, row {first_row + index + 1}"
