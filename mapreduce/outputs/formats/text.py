"""TSV, CSV, JSONL and raw bytes: formats whose pieces, compressed or not, simply concatenate."""

import pickle
from typing import Any, NamedTuple

from mapreduce.errors import Error
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.record_formats import RecordFormat
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.outputs.formats.base import Encoded, Encoder, OutputFormat
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.pieces import PieceWriter
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import Bytes
lazy from mapreduce.kernels.formats import tables


class Columns(NamedTuple):
    names: tuple[str, ...] | None
    width: int
    first: str  # the record that they were taken from


def columns_of(table: Any) -> Columns:
    return Columns(table.names, table.width, table.first)


def same_columns(found: list[Columns]) -> Columns | None:
    """Return the columns that all tasks have found, or fail."""
    for columns in found:
        if columns[:2] != found[0][:2]:
            cause = tables.explain_columns(*columns[:2], *found[0][:2])
            raise Error(f"{cause}\nat the record {columns.first}, after {found[0].first}")
    return found[0] if found else None


class TextFormat(OutputFormat):
    @property
    def _header(self) -> tuple[str, ...] | None:
        return self.spec.header or (self.formats.names if self.spec.format == "csv" else None)

    @property
    def _is_delimited(self) -> bool:
        return self.spec.format == "csv" or (self.spec.format == "tsv" and bool(self._header))

    def is_like(self, kept: type[RecordFormat]) -> bool:
        is_plain = not (self.spec.compression or self._header or self.spec.part_size)
        return is_plain and self.spec.format == "tsv" and self.formats.tsv is kept

    def encoder(
        self, pieces: PieceWriter, codec: Codec, budget: Budget, second: RecordWriter | None
    ) -> Encoder:
        record_format = self._record_format(codec)

        def add(chunk: Bytes, records: int) -> None:
            pieces.add(self._compressed(chunk), records, len(chunk))

        # Each chunk is compressed by itself, so it must be long enough to compress well.
        size = budget.window if self.spec.compression else 2 * budget.block
        writer = RecordWriter(record_format, min(size, pieces.piece_size), add, second)

        def finish() -> Encoded:
            writer.flush()
            return Encoded(pieces.pieces, columns_of(record_format) if self._is_delimited else None)

        return Encoder(writer, finish)

    def unify(self, columns: list[Any]) -> tuple[str, ...] | None:
        found = same_columns(columns) if self._is_delimited else None
        return found.names if found else self._header

    def frame(self, columns: Any, sections: list[Any], size: int) -> tuple[bytes, bytes]:

        has_header = self._is_delimited and columns
        start = (
            self._record_format(Codec(pickle.dumps, pickle.loads)).header_row(columns)
            if has_header
            else b""
        )
        # An empty file that is compressed still has a member.
        return bytes(self._compressed(start)) if start or not size else b"", b""

    def _record_format(self, codec: Codec) -> Any:
        name, arguments = self.spec.format, (codec, self._header, self.formats.records)
        if self._is_delimited:
            return tables.Delimited(*arguments, "," if name == "csv" else "\t")
        if name == "bin":
            return tables.Raw(*arguments)
        return (
            tables.JsonObjects(*arguments) if self._header else getattr(self.formats, name)(codec)
        )

    def _compressed(self, data: Bytes) -> Bytes:
        compression = compression_of(self.spec.compression)
        return compression.compress(data) if compression else data
