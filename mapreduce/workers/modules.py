"""Keeps a warm worker's copy of the user's own modules level with the driver's.

Workers import such modules by name. Their globals that are plain data are then set as the driver
has them, and they are imported afresh when a file or one of those globals has changed.
"""

import importlib
import io
import os
import pickle
import site
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

Globals = dict[str, dict[str, bytes]]  # by module and name, pickled
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(os.path.dirname(__file__)),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)
_PLAIN_TYPES = {"argparse", "collections", "copyreg", "datetime", "decimal", "pathlib", "re"}


def is_own(module: object) -> bool:
    """Say whether a module is the user's own source, not an installed library."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_LIBRARIES)


def can_import(module: ModuleType) -> bool:
    """Say whether a worker could import a module, and not start the same job by doing so."""
    if not is_own(module):
        return True
    package = module.__name__.partition(".")[0]
    is_found = any(finder.find_spec(package, None) for finder in sys.meta_path)
    return is_found and not getattr(module.__spec__, "_initializing", False)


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
        for key, value in list(vars(module).items()):
            if isinstance(value, ModuleType):
                waiting.append(value.__name__)
            elif isinstance(value, type | FunctionType):
                waiting.append(value.__module__)
            elif not key.startswith("__"):
                with suppress(Exception):  # anything else is as the worker's import makes it
                    found[name][key] = _PlainPickler.dumps(value)
    return found


def set_globals(shipped: Globals) -> None:
    """Set the globals of the modules that this process has imported."""
    for name, values in shipped.items():
        if module := sys.modules.get(name):
            for key, value in values.items():
                _set(vars(module), key, pickle.loads(value))


def _set(namespace: dict[str, Any], key: str, value: Any) -> None:
    old = namespace.get(key)
    if type(old) is not type(value) or not isinstance(old, dict | set | list):
        namespace[key] = value
    elif old != value:
        # In place, since other modules and default arguments may hold the same object.
        old.clear()
        old.extend(value) if isinstance(old, list) else old.update(value)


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
                del sys.modules[name]
        self._digests |= digests
        importlib.invalidate_caches()

    def _was_edited(self, module: ModuleType) -> bool:
        try:
            return os.stat(str(module.__file__)).st_ctime_ns >= self._since
        except OSError:
            return True


class _PlainPickler(pickle.Pickler):
    """Refuses all but built-in data and a few value types of the standard library."""

    @classmethod
    def dumps(cls, value: object) -> bytes:
        file = io.BytesIO()
        cls(file).dump(value)
        return file.getvalue()

    def reducer_override(self, item: Any) -> Any:
        is_named = isinstance(item, type | FunctionType)
        package = (item if is_named else type(item)).__module__.partition(".")[0]
        if package in _PLAIN_TYPES or (is_named and package == "builtins"):
            return NotImplemented
        raise pickle.PicklingError
