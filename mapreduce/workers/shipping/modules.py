"""Tells the user's own modules from installed libraries, and stands in for them in a worker."""

import builtins
import marshal
import os
import site
import sys
from collections.abc import Collection
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from mapreduce import errors
from mapreduce.errors import Error

_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (*map(os.path.dirname, [os.__file__, errors.__file__]), *site.getsitepackages())
)


def is_own(module: object) -> bool:
    """Say whether a module is the user's own, so that its code and values are copied."""
    if not issubclass(type(module), ModuleType):
        return False
    names = object.__getattribute__(module, "__dict__")  # `vars` would load a deferred module
    name, spec = str(names.get("__name__")), names.get("__spec__")
    if name == "__main__":
        return True
    if spec is None and "__file__" not in names:  # made by hand, or by a compiled library
        return "." not in name or is_own(sys.modules.get(name.partition(".")[0]))
    is_sent_source = isinstance(names.get("__loader__"), OwnModuleFinder)
    return _is_own_place(names.get("__file__"), names.get("__path__")) and not is_sent_source


def own_names() -> list[str]:
    return [name for name, module in list(sys.modules.items()) if is_own(module)]


def _is_own_place(file: object, folders: Any) -> bool:
    # Protocol Buffers' generated classes are made in C, and can only be imported.
    if file is not None and (not str(file).endswith(".py") or str(file).endswith("_pb2.py")):
        return False
    place = str(file or next(iter(folders or ()), ""))
    return bool(place) and not place.startswith(_LIBRARIES) and "/site-packages/" not in place


class ModuleSource(NamedTuple):
    """One of the user's modules that the driver has not imported, and a worker may."""

    code: bytes
    file: str | None
    folders: list[str] | None


def unimported_source(name: str) -> ModuleSource | None:
    """Return the source of `name` if it is the user's own, without running any module."""
    spec = _find(name)
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return None
    folders = spec.submodule_search_locations and list(spec.submodule_search_locations)
    if not _is_own_place(spec.origin, folders):
        return None
    source = b""
    if spec.origin:
        with open(spec.origin, "rb") as file:
            source = file.read()
    code = compile(source, spec.origin or name, "exec", dont_inherit=True)
    return ModuleSource(marshal.dumps(code), spec.origin, folders)


def _find(name: str) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not (parent := name.rpartition(".")[0]):
        return find_spec(name)
    folders = getattr(_find(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, list(folders)) if folders else None


class OwnModuleFinder:
    """A worker's importer. To import a module that the driver has would lose its values."""

    def __init__(self) -> None:
        self.sources: dict[str, ModuleSource] = {}
        self.in_driver: Collection[str] = ()

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if source := self.sources.get(name):
            return _spec(name, source.file, source.folders, self)
        if name in self.in_driver:
            _refuse_unsent(name, name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(marshal.loads(self.sources[module.__name__].code), vars(module))


def empty_module(
    given: dict[str, Any], spec_name: str | None, names: list[str], is_imported: bool
) -> ModuleType:
    """Return a module for copies to be put in. `names` are all that it has in the driver."""
    name = given.get("__name__", "")
    module = ModuleType(name)
    if spec_name:
        module = module_from_spec(_spec(spec_name, given.get("__file__"), given.get("__path__")))

    def missing(attribute: str) -> NoReturn:
        if attribute in names and not attribute.startswith("__"):
            _refuse_unsent(f"{name}.{attribute}", name)
        raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

    vars(module).update(given, __builtins__=vars(builtins), __getattr__=missing)
    if is_imported:
        sys.modules[name] = module
    return module


def _spec(name: str, file: str | None, folders: list[str] | None, loader: Any = None) -> ModuleSpec:
    spec = spec_from_file_location(name, file, loader=loader) if file else None
    spec = spec or ModuleSpec(name, loader)
    spec.submodule_search_locations = folders
    return spec


def _refuse_unsent(what: str, module: str) -> NoReturn:
    raise Error(
        f"{what} was not copied to the workers, since none of the job's functions names it; "
        f"write `import {module}` inside one of them, which sends the whole module"
    )


class Uncopied:
    """Takes the place of a global that cannot be copied, and that only a computed name reaches."""

    def __init__(self, refusal: str) -> None:
        object.__setattr__(self, "refusal", refusal)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Error(object.__getattribute__(self, "refusal"))

    __getattribute__ = __setattr__ = __call__ = __getitem__ = __iter__ = __next__ = _refuse
    __bool__ = __len__ = __eq__ = __hash__ = __repr__ = __enter__ = __exit__ = _refuse
