"""The user's own modules: which of them workers can import, and when they must do so afresh."""

import dis
import importlib
import os
import site
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from itertools import accumulate
from types import CodeType, ModuleType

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
# Those that started a job while they were being imported, and would do so again.
_unguarded: weakref.WeakSet[ModuleType] = weakref.WeakSet()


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


def imports_in(code: CodeType, package: str | None) -> Iterator[str]:
    """Yield the user's modules that `code` has an import statement for, run yet or not."""
    for name in _imported_names(code):
        with suppress(ImportError):  # a relative import that leads nowhere
            if is_own(sys.modules.get(name := resolve_name(name, package))):
                yield name


@lru_cache(maxsize=1024)
def _imported_names(code: CodeType) -> list[str]:
    names: list[str] = []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = steps[index - 2].argval, steps[index - 1].argval
            name = "." * level + step.argval
            prefix = name + "." * bool(step.argval)
            names += [name, *(prefix + member for member in members or ())]
        elif isinstance(step.argval, CodeType):
            names += _imported_names(step.argval)
    return names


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
