"""A job's code, packed once by the driver and opened once by each worker."""

import io
import pickle
import sys
from typing import Any, NamedTuple
lazy import linecache

from mapreduce.blame import blame, users_traceback
from mapreduce.errors import Error
from mapreduce.workers.classes import ClassTable
from mapreduce.workers.executor import Link, Work
lazy from mapreduce.workers.module_data import set_globals
lazy from mapreduce.workers.pickling import dump_code


class Parcel(NamedTuple):
    pickled: bytes
    has_user_code: bool
    module_globals: dict[str, dict[str, bytes]]
    arguments: list[str]  # sys.argv


class Sender:
    """The driver's side. Packing fails at once if the job cannot be pickled."""

    def __init__(self, work: Work, table: ClassTable, has_user_code: bool) -> None:
        if has_user_code:
            pickled, module_globals = dump_code(work, table)
        else:  # spares both sides the import of cloudpickle
            pickled, module_globals = pickle.dumps(work), {}
        self.parcel = Parcel(pickled, has_user_code, module_globals, sys.argv)
        self._table, self._in_parcel = table, set(table.tokens)
        self._late, self._packed = b"", len(table.tokens)

    def late_classes(self) -> bytes:
        """Return the classes that the user's items have brought in since, to go with a task."""
        if len(self._table.tokens) > self._packed:
            self._late, _ = dump_code(None, self._table, self._in_parcel)
            self._packed = len(self._table.tokens)
        return self._late


class Receiver:
    """A worker's side."""

    def __init__(self, parcel: Parcel) -> None:
        self._table, self._late = ClassTable(may_grow=False), b""
        self._work: Work = (
            self._load_code(parcel.pickled, parcel.module_globals)
            if parcel.has_user_code
            else pickle.loads(parcel.pickled)
        )

    def run(self, task: object, late_classes: bytes, link: Link) -> Any:
        if len(late_classes) > len(self._late):
            self._load_code(late_classes, {})
            self._late = late_classes
        return self._work(task, link, self._table.codec())

    def _load_code(self, pickled: bytes, module_globals: dict[str, dict[str, bytes]]) -> Any:
        unpickler, loaded = pickle.Unpickler(file := io.BytesIO(pickled)), []
        try:
            while file.tell() < len(pickled):
                loaded.append(unpickler.load())
            code, *_, (tokens, cells, borrowed) = loaded
            set_globals(module_globals, borrowed)
        except BaseException as error:
            blame(error, "its import by a worker")
        linecache.cache.update(cells)
        for known, token in tokens.items():
            self._table.add(known, token)
        return code


def sendable(error: BaseException) -> Error:
    """Return an error that is sure to unpickle in the driver."""
    if isinstance(error, Error) and type(error).__module__ == Error.__module__:
        return type(error)(*error.args)
    if isinstance(error, MemoryError):
        return Error("a worker ran out of memory; lower --memory or --workers")
    return Error(f"a task failed: {users_traceback(error)}")
