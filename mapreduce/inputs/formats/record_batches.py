"""Arrow record batches out of Python values.

They are laid out here, since `pyarrow.array` would import pandas in every worker.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any
lazy from datetime import UTC, date, datetime, timedelta
lazy from decimal import Context, Decimal, Inexact

lazy import pyarrow

from mapreduce.errors import shorten
from mapreduce.inputs.formats.cell_types import DECIMAL_DIGITS, DECIMAL_PLACES, arrow_type
from mapreduce.inputs.reading import Batch, Reading

_MISFITS = (ValueError, ArithmeticError)


def from_rows(
    rows: Batch, types: dict[str, type], is_bare: bool, reading: Reading, skip_bad: int
) -> Batch:
    """Turn dicts, or the bare values of one column, into a `Batch` of one record batch.

    A row with a value that its Arrow type cannot hold is malformed.
    """
    columns = [rows.records] if is_bare else [[row[n] for row in rows.records] for n in types]
    try:
        return rows._replace(records=[of_columns(columns, types)])
    except _MISFITS:
        reasons = [_misfit(row, types) for row in zip(*columns, strict=True)]
    for index, reason in enumerate(reasons):
        if reason:
            reading.skip(rows.where(index), reason, rows.records[index], skip_bad)
    fits = [not reason for reason in reasons]
    batch = of_columns([list(compress(column, fits)) for column in columns], types)
    positions = list(compress(rows.positions or range(len(fits)), fits))
    return rows._replace(records=[batch], positions=positions)


def of_columns(columns: Sequence[Sequence[Any]], types: dict[str, type]) -> Any:
    arrays = list(map(array_of, columns, types.values(), strict=True))
    return pyarrow.RecordBatch.from_arrays(arrays, names=list(types))


def array_of(values: Sequence[Any], kind: type) -> Any:
    """Return an array of `values`, which are each a `kind` or None."""
    validity = _bits([value is not None for value in values]) if None in values else None
    buffers = [validity, *map(pyarrow.py_buffer, _buffers(values, kind))]
    return pyarrow.Array.from_buffers(arrow_type(kind), len(values), buffers)


def _buffers(values: Sequence[Any], kind: type) -> list[Any]:
    if kind is str:
        texts = [value.encode() if value else b"" for value in values]
        return [array("i", accumulate(map(len, texts), initial=0)), b"".join(texts)]
    if kind is bool:
        return [_bits(values)]
    if kind is int or kind is float:
        return [array("q" if kind is int else "d", [0 if v is None else v for v in values])]
    if kind is date:
        epoch = date(1970, 1, 1).toordinal()
        return [array("i", [value.toordinal() - epoch if value else 0 for value in values])]
    if kind is datetime:
        return [array("q", _microseconds(values))]
    return [b"".join([n.to_bytes(16, "little", signed=True) for n in _scaled(values)])]


def _bits(truths: Sequence[Any]) -> Any:
    digits = "".join(["1" if truth else "0" for truth in reversed(truths)])
    return pyarrow.py_buffer(int(digits or "0", 2).to_bytes(len(truths) // 8 + 1, "little"))


def _microseconds(times: Sequence[datetime | None]) -> list[int]:
    naive, aware = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
    unit = timedelta(microseconds=1)
    return [(time - (aware if time.tzinfo else naive)) // unit if time else 0 for time in times]


def _scaled(decimals: Sequence[Decimal | None]) -> list[int]:
    exact = Context(DECIMAL_DIGITS, Emax=DECIMAL_DIGITS - 1, traps=[Inexact])
    scale, whole, places = exact.scaleb, exact.to_integral_exact, Decimal(DECIMAL_PLACES)
    return [int(whole(scale(decimal, places))) if decimal else 0 for decimal in decimals]


def _misfit(row: tuple[Any, ...], types: dict[str, type]) -> str | None:
    for value, (name, kind) in zip(row, types.items(), strict=True):
        try:
            _buffers([value], kind)
        except _MISFITS:
            return f"the field {name!r} is {shorten(value)}, which {arrow_type(kind)} cannot hold"
    return None
