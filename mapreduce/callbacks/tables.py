"""Arrow tables in a job's output, which stand for their rows."""

import sys
from collections.abc import Iterator
from typing import Any

lazy import pyarrow

from mapreduce.errors import RecordError, shorten
lazy from mapreduce.callbacks.arrow_types import columns_in_microseconds

_ROWS_IN_BATCH, _DICTS_AT_ONCE = 8192, 1024
FEWEST_ROWS = 32  # fewer are quicker one by one


class Rows:
    """Some of a table's rows. A format takes their `batch` whole, or else each as a dict."""

    def __init__(self, batch: Any) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self.batch), _DICTS_AT_ONCE):
            yield from self.batch.slice(start, _DICTS_AT_ONCE).to_pylist()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice would copy all of its table.
        return _load_rows, (self.batch.schema.serialize(), self.batch.serialize())


def _load_rows(schema: Any, batch: Any) -> Rows:
    return Rows(pyarrow.ipc.read_record_batch(batch, pyarrow.ipc.read_schema(schema)))


def is_table(record: object) -> bool:
    library = sys.modules.get("pyarrow.lib")
    return isinstance(record, (getattr(library, "RecordBatch", ()), getattr(library, "Table", ())))


def rows_of(table: Any) -> Iterator[Rows]:
    names = table.schema.names
    if len(set(names)) < len(names):
        raise RecordError(f"a table's column names must differ, and these are {shorten(names)}")
    table = columns_in_microseconds(table)
    for batch in table.to_batches() if isinstance(table, pyarrow.Table) else [table]:
        for start in range(0, len(batch), _ROWS_IN_BATCH):
            yield Rows(batch.slice(start, _ROWS_IN_BATCH))


def unshared(batch: Any) -> Any:
    """Return the same rows with no dictionary or view at the top, so that slices are small."""
    return pyarrow.RecordBatch.from_arrays(list(map(_unshared, batch.columns)), batch.schema.names)


def _unshared(array: Any) -> Any:
    if pyarrow.types.is_dictionary(array.type):
        return _unshared(array.dictionary).take(array.indices)
    if pyarrow.types.is_string_view(array.type):
        return array.cast(pyarrow.large_string())
    if pyarrow.types.is_binary_view(array.type):
        return array.cast(pyarrow.large_binary())
    return array


def slices_of(values: Any, size: int) -> Iterator[Any]:
    """Cut an array or a batch into slices of about `size` bytes."""
    step = max(len(values) * size // (values.nbytes + 1), 1)
    return (values.slice(start, step) for start in range(0, len(values), step))
