"""Arrow record batches out of Python rows, for readers that have no faster way."""

from itertools import compress
from typing import Any

lazy import pyarrow

from mapreduce.errors import shorten
from mapreduce.inputs.formats.cell_types import arrow_type
from mapreduce.inputs.reading import Batch, Reading

_MISFITS = (ValueError, TypeError, OverflowError)  # pyarrow's own errors derive from these


def from_rows(
    rows: Batch, types: dict[str, type], is_bare: bool, reading: Reading, skip_bad: int
) -> Batch:
    """Turn dicts, or the bare values of one column, into a `Batch` of one record batch.

    A row with a value that its Arrow type cannot hold is malformed.
    """
    schema = pyarrow.schema({name: arrow_type(kind) for name, kind in types.items()})
    columns = [rows.records] if is_bare else [[row[n] for row in rows.records] for n in types]
    try:
        return rows._replace(records=[pyarrow.record_batch(columns, schema=schema)])
    except _MISFITS:
        reasons = [_misfit(row, schema) for row in zip(*columns, strict=True)]
    for index, reason in enumerate(reasons):
        if reason:
            reading.skips.add(rows.place(index), reason, skip_bad)
    fits = [not reason for reason in reasons]
    batch = pyarrow.record_batch([list(compress(each, fits)) for each in columns], schema=schema)
    positions = list(compress(rows.positions or range(len(fits)), fits))
    return rows._replace(records=[batch], positions=positions)


def _misfit(row: tuple[Any, ...], schema: Any) -> str | None:
    for value, field in zip(row, schema, strict=True):
        try:
            pyarrow.array([value], field.type)
        except _MISFITS:
            return f"the field {field.name!r} is {shorten(value)}, which {field.type} cannot hold"
    return None
