"""The records that a job skipped: tasks keep them in scratch, and the driver joins them as JSONL.

Only the driver numbers the lines of a plain file, since it can do that in one pass.
"""

import heapq
import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from mapreduce.errors import whole_repr
from mapreduce.inputs.files.windows import Place
from mapreduce.inputs.places import LineCounter, Position
from mapreduce.resources.sizes import KIB
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import Piece, PieceWriter, chunks_of
from mapreduce.storage.compression import compression_of

_CHUNK = 256 * KIB
_OVERHEAD = 256  # of a reject's objects
_order = attrgetter("order")


class _Reject(NamedTuple):
    order: tuple[int, int, int]  # within its task: the segment, the window and the line
    place: Place | Position
    details: bytes  # the members of its JSON object that follow the place


class RejectWriter:
    """Keeps one task's rejects. A mapper may lag behind its reader, so each has a sorted file."""

    def __init__(self, new_file: Callable[[], BlockFile]) -> None:
        self.segment = 0  # how many the task has begun
        self._of_reader, self._of_mapper = _SortedFile(new_file()), _SortedFile(new_file())

    def add(self, place: Place | Position, error: str, record: object, by_mapper: bool) -> None:
        window = place.offset if isinstance(place, Place) else place.line or 0
        details = f'"error": {_as_json(error)}, "record": {_as_json(record)}'
        reject = _Reject((self.segment, window, place.line or 0), place, _encoded(details))
        (self._of_mapper if by_mapper else self._of_reader).add(reject)

    def finish(self) -> list[Piece]:
        return self._of_reader.finish() + self._of_mapper.finish()


class _SortedFile:
    """Takes rejects window by window, but in any order within one, which is checked in passes."""

    def __init__(self, file: BlockFile) -> None:
        self._writer = PieceWriter(file, piece_size=1 << 62)
        self._held: list[_Reject] = []
        self._size = 0

    def add(self, reject: _Reject) -> None:
        if self._size >= _CHUNK and reject.order[:2] != self._held[-1].order[:2]:
            self._flush()
        self._held.append(reject)
        self._size += len(reject.details) + _OVERHEAD

    def finish(self) -> list[Piece]:
        if self._held:
            self._flush()
        return self._writer.pieces

    def _flush(self) -> None:
        self._writer.add(pickle.dumps(sorted(self._held, key=_order)), len(self._held))
        self._held, self._size = [], 0


def file_chunks(tasks: Iterable[list[Piece]], name: str) -> Iterator[bytes]:
    """Yield the content of the file `name`, from each task's pieces in input order."""
    compression, chunks = compression_of(name), _jsonl_chunks(tasks)
    return map(compression.compress, chunks) if compression else chunks


def _jsonl_chunks(tasks: Iterable[list[Piece]]) -> Iterator[bytes]:
    counter, chunk = LineCounter(), bytearray()
    for pieces in tasks:
        files = [_read(list(own)) for _, own in groupby(pieces, attrgetter("path"))]
        for reject in heapq.merge(*files, key=_order):
            path, line, _ = counter.position(reject.place)
            chunk += _encoded(f'{{"path": {_as_json(path)}, "line": {_as_json(line)}, ')
            chunk += reject.details + b"}\n"
            if len(chunk) >= _CHUNK:
                yield chunk.take_bytes()
    yield bytes(chunk)


def _read(pieces: list[Piece]) -> Iterator[_Reject]:
    for chunk in chunks_of(pieces):
        yield from pickle.loads(chunk)


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_as_builtins)
    except Exception:  # such as a tuple for a key, a cycle, or whatever the user's class raises
        return json.dumps(whole_repr(value), ensure_ascii=False)


def _as_builtins(value: Any) -> Any:
    if hasattr(value, "to_pylist"):
        return value.to_pylist()
    if hasattr(value, "tolist"):
        return value.tolist()
    return msgspec.to_builtins(value, enc_hook=whole_repr)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # which is JSON's escape for a lone surrogate
