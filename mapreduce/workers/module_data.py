"""Gives a worker's copy of the user's modules the globals that the driver's copy has.

Workers import such modules by name, and so miss whatever the program has assigned since. Each
global and class attribute that can be copied is sent, and set wherever the import made another.
"""

import copy
import dataclasses
import importlib
import io
import pickle
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from mapreduce.storage.store import new_name
from mapreduce.workers.modules import Globals, can_import, imports_in, is_own

CACHED_FUNCTION = type(cache(len))
_NAMED = (type, FunctionType, BuiltinFunctionType, CACHED_FUNCTION)
_PLAIN_PACKAGES = {
    *("argparse", "collections", "copyreg", "datetime", "decimal"),
    *("fractions", "pathlib", "re"),
}
_SCRIPTS = ("__main__", "__job__")
_ABSENT = object()
_borrowed: weakref.WeakValueDictionary[str, object] = weakref.WeakValueDictionary()


class Snapshot:
    """The driver's globals, pickled."""

    def __init__(self) -> None:
        self.globals: Globals = {}
        # A script's functions and classes that they hold, which must travel with the job's code.
        self.borrowed: dict[str, object] = {}
        self.homes: dict[int, tuple[str, str]] = {}  # by id: where an object is a global
        self.waiting: list[str] = []  # modules that those taken so far use

    def take(self, names: Iterable[str]) -> None:
        """Add these modules, where they are the user's, and those that they use."""
        self.waiting += names
        while self.waiting:
            # All of a round's objects need their homes before any is pickled.
            for name, path, data in list(self._find_data()):
                with suppress(Exception):  # anything else is as the worker's import makes it
                    self.globals[name][path] = _DataPickler.dumps(data, self)

    def _find_data(self) -> Iterator[tuple[str, str, object]]:
        while self.waiting:
            name = self.waiting.pop()
            module: Any = sys.modules.get(name)
            if name in self.globals or not is_own(module) or _is_script(name):
                continue
            self.globals[name] = {}
            self.waiting += _modules_used_by(module)
            for path, data in _data_in(module):
                if _is_own_object(data):
                    self.homes.setdefault(id(data), (name, path))
                yield name, path, data


def _modules_used_by(module: Any) -> Iterator[str]:
    for _, value in _names_in(module):
        if isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, type | FunctionType):
            yield value.__module__
    with suppress(Exception):  # its source is gone, or is being edited
        yield from imports_in(module.__loader__.get_code(module.__name__), module.__package__)


def _names_in(owner: object) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in list(vars(owner).items()) if not key.startswith("__")]


def _data_in(module: ModuleType) -> Iterator[tuple[str, object]]:
    """Yield each global, and each attribute of the module's classes, under its dotted path."""
    for key, value in _names_in(module):
        found = [(key, value)]
        if _is_defined_at(value, module, key) and isinstance(value, type):
            members = [] if issubclass(value, Enum) else _names_in(value)
            found = [(f"{key}.{name}", data) for name, data in members]
        yield from (pair for pair in found if not _is_defined_at(pair[1], module, pair[0]))


def _is_defined_at(value: Any, module: ModuleType, path: str) -> bool:
    is_named = isinstance(value, type | FunctionType)
    return is_named and (origin_of(value), value.__qualname__) == (module.__name__, path)


def origin_of(named: Any) -> str:
    """Return the module of a function or class, seeing through a script's `functools.wraps`."""
    written_in = getattr(named, "__globals__", {}).get("__name__")
    return str(written_in if written_in in _SCRIPTS else named.__module__)


def set_globals(shipped: Globals, borrowed: dict[str, object]) -> None:
    """Set the globals of these modules, importing any that a function would import only later."""
    _borrowed.update(borrowed)
    for name in shipped:
        with suppress(ImportError):  # a cluster may lack one that the job never uses
            importlib.import_module(name)
    settled: dict[int, object] = {}  # by id: objects that some global needs as they now are
    for name, values in shipped.items():
        if module := sys.modules.get(name):
            for path, pickled in values.items():
                holder, _, key = path.rpartition(".")
                owner = vars(module).get(holder) if holder else module
                if hasattr(owner, "__dict__"):  # else the driver made it after the import
                    _set(owner, key, pickle.loads(pickled), settled)


def _set(owner: object, key: str, new: object, settled: dict[int, object]) -> None:
    old = vars(owner).get(key, _ABSENT)
    if _is_same(old, new) or (id(old) not in settled and _refill(old, new)):
        new = old
    else:
        setattr(owner, key, new)
    settled[id(new)] = new


def _is_same(old: object, new: object) -> bool:
    """Say whether two values are equal, with the same types and order throughout."""
    snapshot = Snapshot()
    if _is_own_object(old):
        snapshot.homes[id(old)] = "", ""  # the parts of both may point back to it
    try:
        return old is new or _DataPickler.dumps(old, snapshot) == _DataPickler.dumps(new, snapshot)
    except Exception:
        return False


def _refill(old: Any, new: Any) -> bool:
    """Change a container in place, since closures and default arguments may hold it too."""
    if type(old) is not type(new):
        return False
    if not isinstance(old, dict | set | list):
        return _is_own_object(old) and _refill(vars(old), vars(new))
    old.clear()
    old.extend(new) if isinstance(old, list) else old.update(new)
    return True


def _borrow(token: str) -> object:
    return _borrowed[token]


def _object_at(module: str, path: str, kind: type) -> object:
    """Return a global object. If the import made none, make a blank one for `_set` to fill."""
    holder, _, key = path.rpartition(".")
    owner = sys.modules[module]
    owner = getattr(owner, holder) if holder else owner
    if type(vars(owner).get(key)) is not kind:
        setattr(owner, key, object.__new__(kind))
    return vars(owner)[key]


class _DataPickler(pickle.Pickler):
    """Refuses all but data whose copy is as good as the original."""

    _snapshot: Snapshot

    @classmethod
    def dumps(cls, value: object, snapshot: Snapshot) -> bytes:
        file = io.BytesIO()
        pickler = cls(file)
        pickler._snapshot = snapshot
        pickler.dump(copy.copy(value) if id(value) in snapshot.homes else value)  # not its address
        return file.getvalue()

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, _NAMED):
            return self._reduce_named(item)
        if isinstance(item, staticmethod | classmethod):
            return type(item), (item.__func__,)
        if home := self._snapshot.homes.get(id(item)):  # a copy would not be that very object
            return _object_at, (*home, type(item))
        package = type(item).__module__.partition(".")[0]
        if package in _PLAIN_PACKAGES or _is_value_class(type(item)) or _is_own_object(item):
            return NotImplemented
        raise pickle.PicklingError

    def _reduce_named(self, item: Any) -> Any:
        if not _is_script(origin := origin_of(item)):
            self._snapshot.waiting.append(origin)
            return NotImplemented
        # A new token for each job also has workers drop what they cached from the last one's.
        self._snapshot.borrowed[token := new_name()] = item
        return _borrow, (token,)


def _is_script(name: str) -> bool:
    """Say whether a module is one whose code workers cannot import."""
    return name in _SCRIPTS or (name in sys.modules and not can_import(sys.modules[name]))


def _is_value_class(kind: type) -> bool:
    if kind.__module__.startswith("numpy"):
        numpy = sys.modules["numpy"]
        return kind is numpy.ndarray or issubclass(kind, numpy.dtype | numpy.generic)
    is_record = dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__
    return is_record or issubclass(kind, Enum | SimpleNamespace | partial | tuple)


def _is_own_object(value: object) -> bool:
    """Say whether `value` is an ordinary object, of one of the user's classes."""
    kind = type(value)
    is_users = kind.__module__ in _SCRIPTS or is_own(sys.modules.get(kind.__module__))
    is_ordinary = is_users and kind.__new__ is object.__new__ and hasattr(value, "__dict__")
    return is_ordinary and not _is_value_class(kind)
