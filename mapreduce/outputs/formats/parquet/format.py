"""Parquet. Records wait in scratch as columns, until every task has said which types it met."""

import marshal
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from lz4 import block

from mapreduce.callbacks.column_types import ColumnType
from mapreduce.callbacks.tables import FEWEST_ROWS, slices_of
from mapreduce.errors import Error, RecordError, missing_extra
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.columns import Columns
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.outputs.formats.base import Encoded, Encoder, OutputFormat, RecordFormats
from mapreduce.outputs.formats.parquet.arrays import batch_of
from mapreduce.outputs.formats.parquet.batches import admit_batch, buffers_of
from mapreduce.outputs.formats.parquet.schemas import names_of, record_type, schema_of
from mapreduce.outputs.formats.parquet.sections import MAGIC, Section, file_end, write_section
from mapreduce.outputs.spec import OutputSpec
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.pieces import Piece, PieceWriter, chunks_of

_LARGEST_ROW_GROUP = 32 * MIB


class ParquetFormat(OutputFormat):
    libraries = 64 * MIB
    converts = True

    def __init__(self, spec: OutputSpec, formats: RecordFormats) -> None:
        if find_spec("pyarrow") is None:
            raise missing_extra("pyarrow", "parquet")
        super().__init__(spec, formats)
        self._names = names_of(spec.header, spec.schema, formats.names)
        self._declared = None if spec.schema is None else record_type(None, spec.schema)

    def encoder(
        self, pieces: PieceWriter, codec: Codec, budget: Budget, second: RecordWriter | None
    ) -> Encoder:
        root = self._declared or record_type(self._names, None)
        size = min(budget.window // 2, pieces.piece_size)

        def add(taken: tuple[Any, ...], records: int) -> None:
            batch = marshal.dumps(taken)
            pieces.add(block.compress(batch, mode="fast", acceleration=8), records, len(batch))

        def add_batch(batch: Any) -> bool:
            if len(batch) < FEWEST_ROWS or (array := admit_batch(batch, root)) is None:
                return False
            writer.flush()
            for some in slices_of(array, size):
                add(buffers_of(some, root), len(some))
            return True

        columns = Columns(codec, self._names, self.formats.records, root, size, add_batch)
        writer = RecordWriter(columns, 1, lambda _, records: add(columns.take(), records), second)

        def finish() -> Encoded:
            writer.flush()
            return Encoded(pieces.pieces, None if self._declared else root)

        return Encoder(writer, finish)

    def unify(self, columns: list[Any]) -> ColumnType | None:
        if self._declared:
            return None
        root = record_type(self._names, None)
        try:
            for one in columns:
                root.merge(one)
        except RecordError as error:
            raise Error(str(error)) from None
        return root

    def convert(
        self, source: list[Piece], columns: Any, out: PieceWriter, budget: Budget
    ) -> Section:
        schema = self.spec.schema if self._declared else schema_of(columns)
        size = min(budget.working // 3, _LARGEST_ROW_GROUP)
        return write_section(_row_groups(source, schema, size), schema, out, budget.window // 2)

    def frame(self, columns: Any, sections: list[Any], size: int) -> tuple[bytes, bytes]:
        return MAGIC, file_end(sections)


def _row_groups(source: list[Piece], schema: Any, size: int) -> Iterator[list[Any]]:
    batches, held = [], 0
    for chunk in chunks_of(source):
        batches.append(batch_of(marshal.loads(block.decompress(chunk)), schema))
        held += batches[-1].get_total_buffer_size()
        if held >= size:
            yield batches
            batches, held = [], 0
    if batches:
        yield batches
