"""Keeps a warm worker's copy of the user's own modules level with the driver's.

Workers import such modules by name. The plain data in their globals, classes and objects is then
set as the driver has it, and they are imported afresh when a file or that data has changed.
"""

import dataclasses
import importlib
import io
import os
import pickle
import site
import sys
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import accumulate
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

Globals = dict[str, dict[str, bytes]]  # by module and dotted path, pickled
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(os.path.dirname(__file__)),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)
_PLAIN_PACKAGES = {
    *("argparse", "collections", "copyreg", "datetime", "decimal"),
    *("fractions", "pathlib", "re"),
}
_ABSENT = object()
# Those that started a job while they were being imported, and would do so again.
_unguarded: "weakref.WeakSet[ModuleType]" = weakref.WeakSet()


def is_own(module: object) -> bool:
    """Say whether a module is the user's own source, not an installed library."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_LIBRARIES)


def can_import(module: ModuleType) -> bool:
    """Say whether a worker could import a module, and not start a job by doing so."""
    if not is_own(module):
        return True
    names = accumulate(module.__name__.split("."), "{}.{}".format)
    lineage = [sys.modules.get(name, module) for name in names]
    _unguarded.update(one for one in lineage if getattr(one.__spec__, "_initializing", False))
    return _unguarded.isdisjoint(lineage) and _is_on_path(lineage[0])


def _is_on_path(package: ModuleType) -> bool:
    specs = (finder.find_spec(package.__name__, None) for finder in sys.meta_path)
    spec, file = next(filter(None, specs), None), getattr(package, "__file__", None)
    return spec is not None and os.path.realpath(spec.origin or "") == os.path.realpath(file or "")


def globals_of(names: Iterable[str]) -> Globals:
    """Return the plain globals of these modules of the user's, and of those that they use."""
    found: Globals = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        module = sys.modules.get(name)
        if name in found or name == "__main__" or not (module and is_own(module)):
            continue
        found[name] = {}
        for key, value in _names_in(module):
            if isinstance(value, ModuleType):
                waiting.append(value.__name__)
            elif isinstance(value, type | FunctionType):
                waiting.append(value.__module__)
            for path, data in _data_in(key, value, name):
                with suppress(Exception):  # anything else is as the worker's import makes it
                    found[name][path] = _PlainPickler.dumps(data)
    return found


def _names_in(owner: object) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in list(vars(owner).items()) if not key.startswith("__")]


def _data_in(key: str, value: Any, module: str) -> Iterator[tuple[str, object]]:
    """Yield what may be plain data in one global, each under its dotted path."""
    if isinstance(value, type):
        if value.__module__ == module and not issubclass(value, Enum):
            yield from ((f"{key}.{name}", data) for name, data in _names_in(value))
    elif not isinstance(value, ModuleType | FunctionType):
        yield key, value


def set_globals(shipped: Globals) -> None:
    """Set the globals of the modules that this process has imported."""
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
    try:
        return _PlainPickler.dumps(old) == _PlainPickler.dumps(new)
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


class Freshness:
    """A worker's memory of what its modules were loaded from."""

    def __init__(self) -> None:
        self._since = time.time_ns()
        self._digests: dict[str, int] = {}

    def forget_stale(self, shipped: Globals) -> None:
        digests = {name: hash(tuple(values.items())) for name, values in shipped.items()}
        own = {name: module for name, module in sys.modules.items() if is_own(module)}
        has_new_globals = any(self._digests.get(name, new) != new for name, new in digests.items())
        if has_new_globals or any(map(self._was_edited, own.values())):
            self._since, self._digests = time.time_ns(), {}
            for name in own:
                _forget(name)
        self._digests |= digests
        importlib.invalidate_caches()

    def _was_edited(self, module: ModuleType) -> bool:
        try:
            return os.stat(str(module.__file__)).st_ctime_ns >= self._since
        except OSError:
            return True


def _forget(name: str) -> None:
    del sys.modules[name]
    # A folder without __init__.py stays imported, and would hand out its old module.
    parent, _, child = name.rpartition(".")
    if parent in sys.modules:
        vars(sys.modules[parent]).pop(child, None)


class _PlainPickler(pickle.Pickler):
    """Refuses all but data whose copy is as good as the original."""

    _allowed: tuple[object, ...] = ()

    @classmethod
    def dumps(cls, value: object) -> bytes:
        file = io.BytesIO()
        pickler = cls(file)
        if _is_own_object(value):  # only outermost, where `_refill` can keep its identity
            pickler._allowed = value, type(value)
        pickler.dump(value)
        return file.getvalue()

    def reducer_override(self, item: Any) -> Any:
        if any(item is allowed for allowed in self._allowed):
            return NotImplemented
        is_named = isinstance(item, type | FunctionType | BuiltinFunctionType)
        named = item if is_named else type(item)
        package = named.__module__.partition(".")[0]
        is_part = is_named and package in ("builtins", "numpy")
        if is_part or package in _PLAIN_PACKAGES or _is_value_class(named):
            return NotImplemented
        raise pickle.PicklingError


def _is_value_class(named: Any) -> bool:
    if not isinstance(named, type) or named.__module__ == "__main__":
        return False
    if named.__module__.startswith("numpy"):
        numpy = sys.modules["numpy"]
        return named is numpy.ndarray or issubclass(named, numpy.dtype | numpy.generic)
    is_record = dataclasses.is_dataclass(named) and named.__eq__ is not object.__eq__
    is_value = is_record or issubclass(named, Enum | SimpleNamespace | tuple)
    return is_value and can_import(sys.modules[named.__module__])


def _is_own_object(value: object) -> bool:
    """Say whether `value` is an ordinary object, of a class that workers import from the user."""
    kind = type(value)
    module = sys.modules.get(kind.__module__)
    if module is None or module.__name__ == "__main__" or not is_own(module):
        return False
    is_ordinary = kind.__new__ is object.__new__ and hasattr(value, "__dict__")
    return is_ordinary and not _is_value_class(kind) and can_import(module)
