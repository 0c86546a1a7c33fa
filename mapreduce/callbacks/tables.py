"""Arrow tables in a job's output, which stand for their rows."""

import sys
from collections.abc import Iterator
from typing import Any

from mapreduce.errors import RecordError, shorten
lazy from mapreduce.callbacks.arrow_types import columns_in_microseconds

_ROWS_AT_ONCE = 1024


def is_table(record: object) -> bool:
    library = sys.modules.get("pyarrow.lib")
    return isinstance(record, (getattr(library, "RecordBatch", ()), getattr(library, "Table", ())))


def rows_of(table: Any) -> Iterator[dict[str, Any]]:
    names = table.schema.names
    if len(set(names)) < len(names):
        raise RecordError(f"a table's column names must differ, and these are {shorten(names)}")
    table = columns_in_microseconds(table)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        yield from table.slice(start, _ROWS_AT_ONCE).to_pylist()
