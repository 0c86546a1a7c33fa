"""Sections of one Parquet file: each is written as a file of its own, then the footers are joined.

pyarrow can join footers too, but cannot move the offsets in them.
"""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

lazy import pyarrow
lazy from pyarrow import parquet

from mapreduce.shuffle.pieces import PieceWriter
from mapreduce.storage.thrift import Struct, read_struct, write_struct

MAGIC = b"PAR1"
# The fields of a file, a row group, a column chunk and its metadata, as parquet.thrift has them.
_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7
_CHUNK_OFFSET, _METADATA = 2, 3
_PAGE_OFFSETS = (9, 10, 11)


class Section(NamedTuple):
    size: int  # of its row groups
    footer: bytes  # as if they were alone in a file


class _Sink(io.RawIOBase):
    """Passes on what pyarrow writes, all but the file's first bytes and its footer."""

    def __init__(self, out: PieceWriter, chunk_size: int) -> None:
        self._out, self._chunk_size = out, chunk_size
        self._held, self._size, self._start = bytearray(), 0, len(MAGIC)
        self.is_ending = False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._held += data
        if len(self._held) >= self._chunk_size and not self.is_ending:
            self._pass_on(len(self._held))
        return len(data)

    def section(self) -> Section:
        footer_start = len(self._held) - 8 - int.from_bytes(self._held[-8:-4], "little")
        self._pass_on(footer_start)
        return Section(self._size, bytes(self._held[:-8]))

    def _pass_on(self, end: int) -> None:
        data = memoryview(self._held)[self._start : end]
        for start in range(0, len(data), 2 * self._chunk_size):
            self._out.add(data[start : start + 2 * self._chunk_size], 0)
        self._size += len(data)
        self._held, self._start = self._held[end:], 0


def write_section(
    row_groups: Iterable[list[Any]], schema: Any, out: PieceWriter, chunk_size: int
) -> Section:
    sink = _Sink(out, chunk_size)
    with parquet.ParquetWriter(sink, schema, write_page_index=False) as writer:
        for batches in row_groups:
            writer.write_table(pyarrow.Table.from_batches(batches))
            batches.clear()  # before the next are read
        sink.is_ending = True
    return sink.section()


def file_end(sections: list[Section]) -> bytes:
    footer = sections[0].footer if len(sections) == 1 else _joined(sections)
    return footer + len(footer).to_bytes(4, "little") + MAGIC


def _joined(sections: list[Section]) -> bytes:
    groups, rows, distance = [], 0, 0
    for section in sections:
        footer = read_struct(io.BytesIO(section.footer))
        groups += [_moved(group, distance) for group in footer[_ROW_GROUPS]]
        rows += footer[_ROWS]
        distance += section.size
    footer[_ROWS], footer[_ROW_GROUPS][:] = rows, groups
    write_struct(out := bytearray(), footer)
    return bytes(out)


def _moved(group: Struct, distance: int) -> bytearray:
    """Return a row group's description, written at once since it is large as objects."""
    group.pop(_ORDINAL, None)  # only encryption needs it
    _move(group, [_GROUP_OFFSET], distance)
    for chunk in group[_COLUMNS]:
        _move(chunk, [_CHUNK_OFFSET], distance)
        _move(chunk[_METADATA], _PAGE_OFFSETS, distance)
    write_struct(out := bytearray(), group)
    return out


def _move(fields: Struct, offsets: Iterable[int], distance: int) -> None:
    for number in offsets:
        if fields.get(number):  # 0 stands for none
            fields[number] += distance
