"""The lines of streaming commands, as records: `key<TAB>value<LF>`."""

from collections.abc import Iterator
from typing import Any

from cython import address, cast
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.mapreduce.kernels.c_types import Ptr, Size
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Record, RecordPtr, Sink, Stream


def collect_lines(lines: bytes, key_fields: Size, sink: Sink) -> None:
    """Add a record for each of the lines, which must all end in LF."""
    record: Record
    padded: Buffer = Buffer()
    padded.append_bytes(lines)
    at: Ptr = padded.data
    end: Ptr = at + padded.size
    while at < end:
        line_end: Ptr = cast(Ptr, memchr(at, 10, end - at))
        key_end: Ptr = at - 1
        fields: Size = 0
        while fields < key_fields and key_end < line_end:
            key_end = cast(Ptr, memchr(key_end + 1, 9, line_end - key_end - 1)) or line_end
            fields += 1
        record.key, record.key_size = at, key_end - at
        record.value = min(key_end + 1, line_end)
        record.value_size = line_end - record.value
        sink.add(address(record))
        at = line_end + 1


def lines_of(stream: Stream, size: Size) -> Iterator[Any]:
    """Yield the records as lines, in views of about `size` bytes, each good until the next."""
    out: Buffer = Buffer()
    record: RecordPtr = stream.next()
    while record:
        at: Ptr = out.extend(record.key_size + record.value_size + 2)
        memcpy(at, record.key, record.key_size)
        at[record.key_size] = 9
        memcpy(at + record.key_size + 1, record.value, record.value_size)
        out.data[out.size - 1] = 10
        record = stream.next()
        if out.size >= size or not record:
            yield out.view()
            out.size = 0
