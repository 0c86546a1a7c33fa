"""Records as a stream of Arrow batches."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from mapreduce.callbacks.output_fallbacks import named_fields
from mapreduce.errors import Error, RecordError, require, shorten
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.columns import Columns
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.outputs.formats.parquet.arrays import batch_of
from mapreduce.outputs.formats.parquet.schemas import names_of, record_type, schema_of
from mapreduce.resources.sizes import MIB

_BATCH_SIZE = 4 * MIB


class ArrowStream:
    """With no schema, it reads the records once to find one, since a stream starts with that."""

    def __init__(
        self,
        records: Iterable[Any],
        formats: RecordFormats,
        header: tuple[str, ...] | None,
        schema: Any,
    ) -> None:
        self._pyarrow = require("pyarrow", "parquet")
        self._names = names_of(header, schema, formats.names)
        self._has_lines = formats.records == "lines"
        self._root = record_type(self._names, schema)
        if schema is None:
            for _ in self._batches(records):
                pass
        self._schema = schema_of(self._root) if schema is None else schema

    def reader(self, records: Iterable[Any]) -> Any:
        batches = (batch_of(taken, self._schema) for taken in self._batches(records))
        return self._pyarrow.RecordBatchReader.from_batches(self._schema, batches)

    def _batches(self, records: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        codec = Codec(pickle.dumps, pickle.loads)
        columns = Columns(codec, self._names, "objects", self._root, _BATCH_SIZE)
        for number, row in enumerate(self._rows(records), 1):
            try:
                if columns.add(row):
                    yield columns.take()
            except RecordError as error:
                raise Error(
                    f"{error}\nat record {number:,} of the Result: {shorten(row)}"
                ) from None
        yield columns.take()

    def _rows(self, records: Iterable[Any]) -> Iterable[Any]:
        if self._names:
            return (tuple(line.split("\t")) for line in records) if self._has_lines else records
        first = next(islice(records, 1), None)
        return map(_with_names, records) if named_fields(first) is None else records


def _with_names(record: Any) -> dict[str, Any]:
    if type(record) is not tuple:
        return {"value": record}
    if len(record) == 2:
        return {"key": record[0], "value": record[1]}
    return {f"column_{index}": value for index, value in enumerate(record)}
