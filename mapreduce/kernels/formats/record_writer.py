"""Formats a task's output, and gathers it into chunks of whole records."""

from collections.abc import Callable
from typing import Any

from cython import cast, cfunc, declare
from cython.cimports.mapreduce.kernels.c_types import Done, Size
from cython.cimports.mapreduce.kernels.formats.record_formats import RecordFormat
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import RecordPtr, Sink

from mapreduce.callbacks.tables import Rows, slices_of, unshared

_ROWS = declare(object, Rows)


class RecordWriter(Sink):
    """Writes records in one format, and passes them on to a `second` that writes another."""

    records: Size  # in the chunk

    def __init__(
        self,
        record_format: RecordFormat,
        chunk_size: Size,
        write_chunk: Callable[[memoryview, int], None],
        second: RecordWriter | None,
    ) -> None:
        self.record_format, self.chunk_size, self.write_chunk = (
            record_format,
            chunk_size,
            write_chunk,
        )
        self.chunk, self.second = Buffer(), second

    def write(self, record: object) -> Done:
        """Write a Python object, or `Rows`."""
        if type(record) is _ROWS:
            return _write_rows(self, record)
        self.record_format.write(self.chunk, record)
        self._count(1)
        if self.second is not None:
            self.second.write(record)

    def write_lines(self, lines: bytes) -> None:
        """Write what a command printed: a record on each line."""
        self.record_format.write(self.chunk, lines)
        self._count(lines.count(b"\n"))
        if self.second is not None:
            self.second.write_lines(lines)

    def add(self, record: RecordPtr) -> Done:
        """Write a key and its count."""
        self.record_format.write_count(self.chunk, record)
        self._count(1)
        if self.second is not None:
            self.second.add(record)

    def _count(self, records: Size) -> Done:
        self.records += records
        if self.chunk.size >= self.chunk_size:
            self.flush()

    def flush(self) -> None:
        if self.records:
            self.write_chunk(self.chunk.view(), self.records)
            self.chunk.size = self.records = 0


@cfunc
def _write_rows(writer: RecordWriter, rows: Any) -> Done:
    if not cast(object, writer.record_format).write_batch(rows.batch):
        for row in rows:
            writer.write(row)
    elif writer.second is not None:
        _keep_batch(writer.second, rows.batch)


@cfunc
def _keep_batch(keeper: RecordWriter, batch: Any) -> Done:
    """Keep a batch for a `Result`, in chunks of its own, which `RecordFormat.read` expands."""
    keeper.flush()
    for some in slices_of(unshared(batch), keeper.chunk_size):
        keeper.record_format.write(keeper.chunk, Rows(some))
        keeper.records = len(some)
        keeper.flush()
