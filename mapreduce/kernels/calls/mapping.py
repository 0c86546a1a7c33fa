"""The loops that drive a user's mapper over a batch of records."""

from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence, Set, ValuesView
from types import GeneratorType
from typing import Any

import cython
from cython import cast, cfunc, inline
from cython.cimports.mapreduce.kernels.c_types import Done, Size
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.calls.emit import Emitter
from cython.cimports.mapreduce.kernels.calls.emit_arrays import emit_arrays
from cython.cimports.mapreduce.kernels.formats.record_writer import RecordWriter

from mapreduce.callbacks.key_types import KeyIsArray, holds_array
from mapreduce.callbacks.tables import is_table, rows_of
from mapreduce.callbacks.user_errors import raise_at_record
from mapreduce.errors import RecordError, shorten

_GENERATOR = cython.declare(object, GeneratorType)
_plain_type = cython.declare(object, None)  # the latest class that proved not to be a table
_SEVERAL = (list, set, frozenset, Iterator, KeysView, ValuesView, range)
# Not every iterable: a data frame or a model object would pass for its field names.
_COLLECTIONS = (Iterator, Sequence, Set, ValuesView)


def map_pairs(batch: Any, mapper: Callable[[Any], Any] | None, emitter: Emitter) -> None:
    """Emit the pairs that `mapper` yields; with no mapper, the records are the pairs."""
    index: Size
    records: list[Any] = batch.records
    for index, record in enumerate(records):
        emitter.draws.index, emitter.draws.count = index, 0
        try:
            if mapper is None:
                _emit_pair(emitter, record)
            else:
                for pair in produced(mapper(record), "mapper"):
                    _emit_pair(emitter, pair)
        except BaseException as error:
            raise_at_record(error, batch.place(index), record)


def map_keys(batch: Any, keys: Callable[[Any], Any], emitter: Emitter) -> None:
    """Emit a 1 for each key that `keys` gives."""
    index: Size
    records: list[Any] = batch.records
    for index, record in enumerate(records):
        emitter.draws.index, emitter.draws.count = index, 0
        try:
            given = keys(record)
            if type(given) is list or (type(given) is not str and isinstance(given, _SEVERAL)):
                for key in given:
                    _emit(emitter, key, 1)
            elif given is not None:
                _emit(emitter, given, 1)
        except BaseException as error:
            raise_at_record(error, batch.place(index), record)


def map_records(
    batch: Any, mapper: Callable[[Any], Any] | None, writer: RecordWriter, draws: Draws
) -> None:
    """Write whatever `mapper` yields to the output; with no mapper, the records themselves."""
    index: Size
    records: list[Any] = batch.records
    for index, record in enumerate(records):
        draws.index, draws.count = index, 0
        try:
            if mapper is None:
                write_output(writer, record)
            else:
                for output in produced(mapper(record), "mapper"):
                    write_output(writer, output)
        except BaseException as error:
            raise_at_record(error, batch.place(index), record)


def write_output(writer: RecordWriter, record: object) -> Done:
    """Write a record, or the rows of an Arrow table."""
    global _plain_type
    kind: object = type(record)
    if kind is not _plain_type and kind is not tuple and kind is not dict and kind is not str:
        if is_table(record):
            for row in rows_of(record):
                writer.write(row)
            return 0
        _plain_type = kind
    return writer.write(record)


@cfunc
@inline
def _emit_pair(emitter: Emitter, pair: Any) -> Done:
    if type(pair) is tuple and len(cast(tuple, pair)) == 2:
        return _emit(emitter, cast(tuple, pair)[0], cast(tuple, pair)[1])
    if isinstance(pair, (tuple, list)) and len(pair) == 2:
        return _emit(emitter, pair[0], pair[1])
    raise RecordError(
        f"the shuffle needs (key, value) pairs, and got {shorten(pair)}; write: yield key, value"
    )


@cfunc
@inline
def _emit(emitter: Emitter, key: object, value: object) -> Done:
    return emitter.emit(key, value) if type(key) is str else _emit_any(emitter, key, value)


@cfunc
def _emit_any(emitter: Emitter, key: object, value: object) -> Done:
    start: Size = emitter.keys.size
    try:
        return emitter.emit(key, value)
    except KeyIsArray:
        if not holds_array(key):  # so the sort key gave it
            raise
        emitter.keys.size = start
    emit_arrays(emitter, key, value)


def produced(result: Any, role: str) -> Any:
    """Return the records in what a mapper or reducer returned."""
    if type(result) is _GENERATOR or type(result) is list:
        return result
    if result is None:
        return ()
    if isinstance(result, _COLLECTIONS) and not isinstance(result, (tuple, str, bytes, bytearray)):
        return result
    fix = "yield it" + (", or return its .items()" if isinstance(result, Mapping) else "")
    raise RecordError(
        f"the {role} returned a bare {type(result).__name__}: {shorten(result)}; "
        f"{fix}, or return it in a list: return [record]"
    )
