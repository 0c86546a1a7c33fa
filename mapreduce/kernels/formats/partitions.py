"""Routes output records to their partitions, directly or through the shuffle."""

from collections.abc import Callable
from typing import Any

from cython import address, cast, cclass, cfunc, declare, exceptval, final
from cython.cimports.libc.string import memcmp
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Ptr, Size
from cython.cimports.mapreduce.kernels.codec.values import Codec
from cython.cimports.mapreduce.kernels.formats.record_writer import RecordWriter
from cython.cimports.mapreduce.kernels.formats.tables import TableFormat
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Record, RecordPtr, Sink

from mapreduce.callbacks.output_fallbacks import named_fields
from mapreduce.errors import RecordError, shorten

_MOST_CACHED = 16384  # partitions that a task remembers
_LARGE_CHUNK = declare(Size, 2 << 20)


@final
@cclass
class _Partition:
    folder: bytes
    shuffled: Size  # bytes so far
    writer: RecordWriter  # once it has one of its own


@final
@cclass
class Partitioner(TableFormat):
    """Takes the partition's fields out of each record, and passes the rest on.

    Records go to `shuffle`, under their folder, and to `checker`, so that one which does not fit
    the format fails here, where its place is known. Once a partition has sent `threshold` bytes,
    `open_writer` may give it a writer for all its further records.
    """

    records = declare(Size, visibility="readonly")
    fields: tuple[str, ...]
    positions: list[int]  # of the fields in the header, if there is one
    others: list[int]
    is_bare: Flag
    is_raw: Flag
    folders: object
    types: list[Any]  # that each field last had
    partitions: dict[Any, Any]
    shuffle: Sink
    checker: RecordWriter
    open_writer: object
    threshold: Size
    encoded: Buffer

    def __init__(
        self,
        codec: Codec,
        partitioning: Any,
        folders: Any,
        shuffle: Sink,
        checker: RecordWriter,
        open_writer: Callable[[str], RecordWriter | None],
        threshold: Size,
    ) -> None:
        header = partitioning.header
        TableFormat.__init__(self, codec, header, partitioning.records)
        self.fields, self.folders = partitioning.fields, folders
        self.positions = [header.index(name) for name in self.fields] if header else []
        self.others = [index for index in range(self.width) if index not in self.positions]
        self.is_bare, self.is_raw = partitioning.is_bare, partitioning.is_raw
        self.shuffle, self.checker, self.open_writer = shuffle, checker, open_writer
        self.types, self.partitions = [None] * len(self.fields), {}
        self.threshold, self.encoded = threshold, Buffer()

    @cfunc
    @exceptval(-1, check=True)
    def write_record(self, out: Buffer, record: object) -> Done:
        values: list[Any] = []
        rest = self._split_row(record, values) if self.has_header else self._split(record, values)
        partition: _Partition = self._partition(values)
        self.records += 1
        if partition.writer is not None:
            return _write(partition.writer, rest)
        _write(self.checker, rest)
        partition.shuffled += self._send(partition.folder, rest)
        if self.threshold and partition.shuffled >= self.threshold:
            partition.writer = self.open_writer(partition.folder.decode())  # type: ignore[operator]
            if partition.writer is None:
                self.threshold = 0  # the task has no more to give

    def mark(self, folder: str, marker: str) -> None:
        """Send what stands for the records of a partition's own writer. No record is a `str`."""
        self._send(folder.encode(), marker)

    @cfunc
    def _split(self, record: Any, values: list[Any]) -> object:
        """Move the partition's values to `values`, and return the rest of the record."""
        fields: dict[Any, Any] | None = (
            cast(dict, record).copy() if type(record) is dict else named_fields(record)
        )
        if fields is None:
            raise RecordError(
                f"{shorten(record)} has no field {self.fields[0]!r} to partition by; "
                "yield dicts, or name the fields with header="
            )
        for name in self.fields:
            if name not in fields:
                raise _lacking(record, name)
            values.append(fields.pop(name))
        if not fields:
            raise RecordError(f"partition_by leaves no field of {shorten(record)} to write")
        if self.is_raw and len(fields) == 1:
            return fields.popitem()[1]
        return tuple(fields.values()) if self.is_bare and isinstance(record, tuple) else fields

    @cfunc
    def _split_row(self, record: Any, values: list[Any]) -> object:
        if isinstance(record, dict):
            for name in self.fields:
                if name not in record:
                    raise _lacking(record, name)
        row: list[Any] = self.values_of(record)
        for index in self.positions:
            values.append(row[index])
        rest = [row[index] for index in self.others]
        return tuple(rest) if self.is_bare else rest

    @cfunc
    def _partition(self, values: list[Any]) -> _Partition:
        index: Size
        for index in range(len(values)):
            value = values[index]
            if type(value) is not str or self.types[index] is not str:
                self.types[index] = type(value)
                values[index] = cast(object, self.folders).text_of(index, value)
        key = values[0] if len(values) == 1 else tuple(values)
        partition: _Partition = self.partitions.get(key)  # type: ignore[assignment]
        if partition is None:
            if len(self.partitions) >= _MOST_CACHED:
                self._forget()
            partition = self.partitions[key] = _Partition()
            partition.folder = self.folders.folder_of(values).encode()
        return partition

    @cfunc
    def _forget(self) -> Done:
        partition: _Partition
        for key, partition in list(self.partitions.items()):
            if partition.writer is None:
                del self.partitions[key]

    @cfunc
    def _send(self, folder: bytes, value: object) -> Size:
        record = declare(Record)
        self.encoded.size = 0
        self.encoded.append_bytes(folder)
        self.codec.write(self.encoded, value)
        record.key, record.key_size = self.encoded.data, len(folder)
        record.value = record.key + record.key_size
        record.value_size = self.encoded.size - record.key_size
        self.shuffle.add(address(record))
        return record.value_size


@cfunc
def _write(writer: RecordWriter, record: object) -> Done:
    writer.write(record)
    # A task has several writers, and not room for a very large record in each.
    if writer.chunk.capacity > _LARGE_CHUNK and not writer.chunk.size:
        writer.chunk = Buffer()


def _lacking(record: object, name: str) -> RecordError:
    return RecordError(f"{shorten(record)} has no field {name!r} to partition by")


@final
@cclass
class Gatherer(Sink):
    """Takes what partitioners sent, sorted by folder, and writes each partition's records."""

    codec: Codec
    open_writer: object
    add_marker: object
    folder: bytes
    writer: RecordWriter

    def __init__(
        self,
        codec: Codec,
        open_writer: Callable[[str], RecordWriter],
        add_marker: Callable[[str], None],
    ) -> None:
        self.codec, self.open_writer, self.add_marker = codec, open_writer, add_marker
        self.folder = b""

    @cfunc
    @exceptval(-1, check=True)
    def add(self, record: RecordPtr) -> Done:
        value = self.codec.read(record.value)
        if type(value) is str:
            self.add_marker(value)  # type: ignore[operator]
            self.folder = b""
            return 0
        size: Size = record.key_size
        if size != len(self.folder) or memcmp(record.key, cast(Ptr, self.folder), size):
            self.folder = record.key[:size]
            self.writer = self.open_writer(self.folder.decode())  # type: ignore[operator]
        self.writer.write(value)
