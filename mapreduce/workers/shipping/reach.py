"""Finds the values that a function or class reaches by name, each as a binding to repeat."""

import marshal
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from itertools import accumulate
from types import CellType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

from mapreduce.workers.shipping import classes
from mapreduce.workers.shipping.bytecode import Path, references_in
from mapreduce.workers.shipping.modules import ModuleSource, is_own, unimported_source

_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_FUNCTION_FIELDS = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__type_params__"),
)
MODULE_FIELDS = ("__name__", "__file__", "__path__", "__package__")
_NOT_GLOBALS = (*MODULE_FIELDS, "__builtins__", "__spec__", "__loader__", "__cached__")


class Namespace:
    """The globals of the user's code. They become a module that holds only what is reached."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names, self.name = names, str(names.get("__name__"))
        self.is_imported = getattr(sys.modules.get(self.name), "__dict__", None) is names

    def label(self, name: str) -> str:
        return name if self.name.startswith("__") else f"{self.name}.{name}"


class Binding(NamedTuple):
    """A value, and the attribute of a module, class, function or cell that holds it."""

    label: str  # for the user
    target: object
    name: str
    value: object
    is_optional: bool = False  # only a computed name could reach it
    parent: Binding | None = None  # whose value led to this one

    def trail(self) -> list[Binding]:
        """Return the bindings that led here, this one last."""
        return [*(self.parent.trail() if self.parent else ()), self]


# A library's module is to be imported, and one of the user's to be copied whole.
Needs = Iterator[Binding | ModuleType]


class Reach:
    """Finds the globals, attributes and modules that the user's code refers to."""

    def __init__(self) -> None:
        self.sources: dict[str, ModuleSource | None] = {}
        self.attributes: set[str] = set()  # that any code has named
        self._namespaces: dict[int, Namespace] = {}

    def namespace(self, names: dict[str, Any]) -> Namespace:
        return self._namespaces.setdefault(id(names), Namespace(names))

    def home_of(self, function: FunctionType) -> Namespace | ModuleType:
        space = self.namespace(function.__globals__)
        is_library = space.is_imported and not is_own(sys.modules[space.name])
        return sys.modules[space.name] if is_library else space

    def of_function(self, function: FunctionType, cells: dict[str, CellType]) -> Needs:
        fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS}
        annotations = "__annotate__" if function.__annotate__ else "__annotations__"
        fields |= {annotations: getattr(function, annotations)} | vars(function)

        for name, value in fields.items():
            yield Binding(f"{function.__qualname__}.{name}", function, name, value)
        references = references_in(function.__code__)
        for name, cell in cells.items():
            with suppress(ValueError):  # the variable has no value yet
                label = f"the variable {name} in {function.__qualname__}"
                yield Binding(label, cell, "cell_contents", value := cell.cell_contents)
                for first, *rest in references.cells:
                    yield from self._within(value, rest) if first == name else ()
        if isinstance(space := self.home_of(function), Namespace):
            self.attributes |= references.attributes
            for path in dict.fromkeys(references.globals):
                yield from self._along(space, path)
            if any(
                path[0] in _READS_ANY_GLOBAL - space.names.keys() for path in references.globals
            ):
                yield from self.of_module(space)
            yield from self._imported_by(function.__code__, space.names.get("__package__"))

    def of_cached(self, function: Any) -> Needs:
        for name, value in vars(function).items():
            if name != "cache_parameters":
                yield Binding(f"{function.__qualname__}.{name}", function, name, value)

    def of_class(self, kind: type) -> Needs:
        for name, value in classes.attributes_of(kind):
            yield Binding(f"{kind.__qualname__}.{name}", kind, name, value)
        if is_own(module := sys.modules.get(kind.__module__)):
            for path in classes.names_in_annotations(kind):
                yield from self._along(self.namespace(vars(module)), path, is_optional=True)

    def of_module(self, space: Namespace) -> Needs:
        for name, value in list(space.names.items()):
            if name not in _NOT_GLOBALS:
                yield Binding(space.label(name), space, name, value, is_optional=True)

    def under_own_name(self, definition: Any, module: str, name: str) -> Needs:
        """Yield the binding by which the user's own use of pickle would find a definition."""
        if is_own(home := sys.modules.get(module)) and vars(home).get(name) is definition:
            space = self.namespace(vars(home))
            yield Binding(space.label(name), space, name, definition)

    def _along(self, space: Namespace, path: Path, is_optional: bool = False) -> Needs:
        """Yield a global, and if it is a module, only the attributes on the path through it."""
        name, *rest = path
        if name not in space.names or name in _NOT_GLOBALS:
            return
        value = space.names[name]
        with suppress(ImportError):  # it fails again when it is pickled, under its label
            value = value.resolve() if type(value) is LazyImportType else value
        held = self.namespace(vars(value)) if is_own(value) else value
        yield Binding(space.label(name), space, name, held, is_optional)
        yield from self._within(value, rest)

    def _within(self, module: Any, path: list[str]) -> Needs:
        if is_own(module):
            is_computed = not path or path[0] == "__dict__" or "__getattr__" in vars(module)
            yield from [module] if is_computed else ()
            yield from self._along(self.namespace(vars(module)), tuple(path)) if path else ()
        elif type(module) is ModuleType and path:  # `import xml` alone would not give xml.dom
            name = f"{module.__name__}.{path[0]}"
            is_imported = sys.modules.get(name) is vars(module).get(path[0], ...)
            if is_imported or any(f"{lazy}.".startswith(f"{name}.") for lazy in sys.lazy_modules):
                inner = getattr(module, path[0], None)
                yield from [inner] if type(inner) is ModuleType else ()
                yield from self._within(inner, path[1:])

    def _imported_by(self, code: CodeType, package: str | None) -> Needs:
        references = references_in(code)
        for relative, members in references.imports:
            if relative.startswith(".") and not package:
                continue  # it fails if it is run
            name = resolve_name(relative, package)
            lineage = list(accumulate(name.split("."), "{}.{}".format))
            for one in lineage:
                yield from self._unimported(one)
            if members and "*" not in members:
                for member in members:
                    yield from self._unimported(f"{name}.{member}")
                    if is_own(module := sys.modules.get(name)):
                        yield from self._within(module, [member])
                continue
            for module in filter(is_own, map(sys.modules.get, lineage)):
                for attribute in sorted(references.attributes):
                    yield from self._within(module, [attribute])
                yield from self._within(module, [])

    def _unimported(self, name: str) -> Needs:
        """Take the source of a module that only workers import, and yield what it imports."""
        if name not in sys.modules and name not in self.sources:
            source = self.sources[name] = unimported_source(name)
            if source:
                package = name if source.folders else name.rpartition(".")[0]
                if is_own(parent := sys.modules.get(name.rpartition(".")[0])):
                    yield from self._within(parent, [])
                yield from self._imported_by(marshal.loads(source.code), package)
