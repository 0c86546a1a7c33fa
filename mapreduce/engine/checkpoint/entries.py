"""Entries: what a checkpoint holds of one finished task, or of a job between two stages."""

import io
import os
import pickle
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from mapreduce.engine.checkpoint.versions import Stamp
from mapreduce.inputs.spans import Span
from mapreduce.storage import store_of
from mapreduce.storage.store import new_name


class Entry(NamedTuple):
    """A pickled value, the files that it names, and what decides whether it may be reused."""

    name: str  # its key, a dash, and a part of its own
    pickled: bytes
    files: dict[str, int]  # their sizes, by name
    tokens: Collection[str]  # of the definitions that its records refer to
    host: str
    imports: Mapping[str, Stamp] = {}  # the modules' files and the variables that its workers read
    spans: Sequence[Span] = ()
    size: int = 0  # of its input; of a snapshot, how far the job had come
    has_drawn: bool = False  # from `mr.random`, which depends on a file's number

    @property
    def names(self) -> list[str]:
        return [*self.files, self.name]

    def load(self, scratch: str) -> Any:
        """Return the value, with its files in `scratch`."""
        return _Unpickler(self.pickled, scratch).load()


def new_entry(key: str, value: object, scratch: str, tokens: Collection[str]) -> Entry:
    pickler = _Pickler(file := io.BytesIO(), scratch)
    pickler.dump(value)
    files = {name: store_of(scratch).size(f"{scratch}/{name}") for name in pickler.names}
    name = f"{key}-{new_name()}"
    return Entry(name, file.getvalue(), files, set(tokens), os.uname().nodename)


def key_of(value: object, scratch: str = "") -> str:
    """Return a digest of plain data, which is the same whichever scratch folder it names."""
    pickler = _Pickler(file := io.BytesIO(), scratch)
    pickler.fast = True  # so it does not matter which equal parts are one object
    pickler.dump(value)
    return xxh3_128_hexdigest(file.getvalue())


class _Pickler(pickle.Pickler):
    """Writes the paths of scratch files as bare names, and notes them."""

    def __init__(self, file: io.BytesIO, scratch: str) -> None:
        super().__init__(file)
        self._prefix, self.names = f"{scratch}/", dict[str, None]()

    def persistent_id(self, item: object) -> str | None:
        if type(item) is not str or self._prefix == "/" or not item.startswith(self._prefix):
            return None
        self.names[name := item.removeprefix(self._prefix)] = None
        return name


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, scratch: str) -> None:
        super().__init__(io.BytesIO(pickled))
        self._scratch = scratch

    def persistent_load(self, name: str) -> str:
        return f"{self._scratch}/{name}"
