"""A part of the output, gathered into chunks of whole records."""

from collections.abc import Callable

from cython.cimports.mapreduce.kernels.forms import Form
from cython.cimports.mapreduce.kernels.machine import Done, Size
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import RecordPtr, Sink


class Part(Sink):
    """Writes records in one form, and passes them on to a `twin` that writes another."""

    records: Size

    def __init__(
        self,
        form: Form,
        chunk_size: Size,
        write_chunk: Callable[[memoryview], None],
        twin: "Part | None",
    ) -> None:
        self.form, self.chunk_size, self.write_chunk = form, chunk_size, write_chunk
        self.chunk, self.twin = Buffer(), twin

    def write(self, record: object) -> Done:
        """Write a Python object."""
        self.form.write(self.chunk, record)
        self._count()
        if self.twin is not None:
            self.twin.write(record)

    def add(self, record: RecordPtr) -> Done:
        """Write a key and its count."""
        self.form.write_count(self.chunk, record)
        self._count()
        if self.twin is not None:
            self.twin.add(record)

    def _count(self) -> Done:
        self.records += 1
        if self.chunk.size >= self.chunk_size:
            self.flush()

    def flush(self) -> None:
        if self.chunk.size:
            self.write_chunk(self.chunk.view())
            self.chunk.size = 0
