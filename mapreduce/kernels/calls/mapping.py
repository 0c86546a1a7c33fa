"""The loops that drive a user's mapper over a batch of records.

`skipper` is an `ErrorSkipper` under `skip_errors`. It covers the mapper, and not what is done
with its outputs, which cannot be undone.
"""

from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence, Set, ValuesView
from types import GeneratorType
from typing import Any

import cython
from cython import cast, cfunc, inline
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Size
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.calls.emit import Emitter
from cython.cimports.mapreduce.kernels.calls.emit_arrays import emit_arrays
from cython.cimports.mapreduce.kernels.formats.record_writer import RecordWriter

from mapreduce.callbacks.copies import copy_of
from mapreduce.callbacks.key_types import KeyIsArray, holds_array
from mapreduce.callbacks.tables import is_table, rows_of
from mapreduce.errors import RecordError, shorten

_GENERATOR = cython.declare(object, GeneratorType)
_plain_type = cython.declare(object, None)  # the latest class that proved not to be a table
_SEVERAL = (list, set, frozenset, Iterator, KeysView, ValuesView, range)
# Not every iterable: a data frame or a model object would pass for its field names.
_COLLECTIONS = (Iterator, Sequence, Set, ValuesView)


def map_pairs(
    batch: Any, mapper: Callable[[Any], Any] | None, emitter: Emitter, skipper: Any = None
) -> None:
    """Emit the pairs that `mapper` yields; with no mapper, the records are the pairs."""
    index: Size
    is_in_mapper: Flag = mapper is not None
    for index, record in enumerate(batch.records):
        emitter.draws.index, emitter.draws.count = index, 0
        try:
            if mapper is None:
                _emit_pair(emitter, record)
            else:
                for pair in _outputs(mapper, record, batch, index, skipper):
                    is_in_mapper = False
                    _emit_pair(emitter, pair)
                    is_in_mapper = True
        except BaseException as error:
            batch.raise_at(error, index, record, is_in_mapper)


def map_keys(batch: Any, keys: Callable[[Any], Any], emitter: Emitter, skipper: Any = None) -> None:
    """Emit a 1 for each key that `keys` gives."""
    index: Size
    is_in_mapper: Flag
    for index, record in enumerate(batch.records):
        emitter.draws.index, emitter.draws.count = index, 0
        is_in_mapper = True
        try:
            if skipper is None:
                given = keys(record)
            else:
                given = skipper.outputs(_gather_keys, keys, batch, index, record)
            if _is_several(given):
                for key in given:
                    is_in_mapper = False
                    _emit(emitter, key, 1)
                    is_in_mapper = True
            elif given is not None:
                is_in_mapper = False
                _emit(emitter, given, 1)
        except BaseException as error:
            batch.raise_at(error, index, record, is_in_mapper)


def map_records(
    batch: Any,
    mapper: Callable[[Any], Any] | None,
    writer: RecordWriter,
    draws: Draws,
    skipper: Any = None,
) -> None:
    """Write whatever `mapper` yields to the output; with no mapper, the records themselves."""
    index: Size
    is_in_mapper: Flag = mapper is not None
    for index, record in enumerate(batch.records):
        draws.index, draws.count = index, 0
        try:
            if mapper is None:
                write_output(writer, record)
            else:
                for output in _outputs(mapper, record, batch, index, skipper):
                    is_in_mapper = False
                    write_output(writer, output)
                    is_in_mapper = True
        except BaseException as error:
            batch.raise_at(error, index, record, is_in_mapper)


@cfunc
@inline
def _outputs(mapper: Any, record: object, batch: object, index: Size, skipper: Any) -> Any:
    if skipper is None:
        return produced(mapper(record), "mapper")
    return skipper.outputs(_gather_outputs, mapper, batch, index, record)


@cfunc
@inline
def _is_several(keys: object) -> Flag:
    return type(keys) is list or (type(keys) is not str and isinstance(keys, _SEVERAL))


def _gather_outputs(result: Any) -> Any:
    return _gathered(produced(result, "mapper"))


def _gather_keys(given: Any) -> Any:
    if _is_several(given):
        return _gathered(given)
    return [] if given is None else [given]


@cfunc
def _gathered(outputs: Any) -> Any:
    """Run an iterator to its end. It may change an object after yielding it, hence the copies."""
    return outputs if type(outputs) is list else [snapshot(output) for output in outputs]


def snapshot(value: object) -> Any:
    """Return `value` as it is now, safe from later changes to it."""
    return _snapshot(value, 0)


@cfunc
def _snapshot(value: Any, depth: Size) -> Any:
    kind: object = type(value)
    if kind is str or kind is int or kind is float or kind is bool or value is None:
        return value
    if depth < 8:  # deeper, it may hold itself
        if kind is tuple:
            return tuple([_snapshot(item, depth + 1) for item in value])
        if kind is list:
            return [_snapshot(item, depth + 1) for item in value]
        if kind is dict:
            return {name: _snapshot(item, depth + 1) for name, item in value.items()}
    return copy_of(value)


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
