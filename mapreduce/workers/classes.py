"""Lets values refer by a short token to classes that workers cannot import, such as a script's.

cloudpickle would write the whole class into every value.
"""

import pickle
import weakref
from collections.abc import Iterable

from mapreduce.kernels.values import Codec
from mapreduce.storage.store import new_name
lazy from mapreduce.workers.pickling import dump_value

_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


class ClassTable:
    """The classes that every worker of a job has. Only the driver's table may grow by itself."""

    def __init__(self, may_grow: bool, classes: Iterable[type] = ()) -> None:
        self.may_grow = may_grow
        self.tokens: dict[type, str] = {}
        self.importable: set[type] = set()  # found to need no token
        for known in classes:
            self.add(known)

    def add(self, known: type, token: str | None = None) -> None:
        token = self.tokens[known] = token or _tokens.setdefault(known, new_name())
        _classes[token] = known

    def codec(self) -> Codec:
        return Codec(self._dumps, pickle.loads)

    def _dumps(self, value: object) -> bytes:
        return dump_value(value, self)


def class_of(token: str) -> type:
    return _classes[token]
