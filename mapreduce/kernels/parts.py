"""A part of the output, gathered into chunks of whole records."""

from collections.abc import Callable

from cython.cimports.mapreduce.kernels.forms import Form
from cython.cimports.mapreduce.kernels.machine import Done, Size
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import RecordPtr, Sink


class Part(Sink):
    """Writes records in one form, and passes them on to a `twin` that writes another."""

    records: Size  # in the chunk

    def __init__(
        self,
        form: Form,
        chunk_size: Size,
        write_chunk: Callable[[memoryview, int], None],
        twin: Part | None,
    ) -> None:
        self.form, self.chunk_size, self.write_chunk = form, chunk_size, write_chunk
        self.chunk, self.twin = Buffer(), twin

    def write(self, record: object) -> Done:
        """Write a Python object."""
        self.form.write(self.chunk, record)
        self._count(1)
        if self.twin is not None:
            self.twin.write(record)

    def write_lines(self, lines: bytes) -> None:
        """Write what a command printed: a record on each line."""
        self.form.write(self.chunk, lines)
        self._count(lines.count(b"\n"))

    def add(self, record: RecordPtr) -> Done:
        """Write a key and its count."""
        self.form.write_count(self.chunk, record)
        self._count(1)
        if self.twin is not None:
            self.twin.add(record)

    def _count(self, records: Size) -> Done:
        self.records += records
        if self.chunk.size >= self.chunk_size:
            self.flush()

    def flush(self) -> None:
        if self.records:
            self.write_chunk(self.chunk.view(), self.records)
            self.chunk.size = self.records = 0
