"""Pickles the user's functions and classes by value, with all that they reach.

Loading an object may run its class's code, such as `__hash__`. So when a definition is met, all
the code that it reaches is written first, then the data that this code reaches, and only then the
object that led to it.
"""

import functools
import gc
import io
import linecache
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterable
from enum import Enum
from importlib import import_module
from itertools import chain, islice
from operator import attrgetter
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from mapreduce.errors import Error, RecordError, shorten
from mapreduce.workers.shipping import classes, generators, instances, modules, rebuild, reducers
from mapreduce.workers.shipping.reach import MODULE_FIELDS, Binding, Namespace, Reach
from mapreduce.workers.shipping.tokens import TokenTable, definition_of

_CACHED_FUNCTION = type(functools.cache(len))
_NAMED: tuple[type, ...] = (type, FunctionType, _CACHED_FUNCTION, *reducers.DEFINITIONS)
# Loading these runs none of the user's code.
_INERT = (
    *(type, FunctionType, _CACHED_FUNCTION, BuiltinFunctionType, ModuleType, Namespace),
    *(staticmethod, classmethod, property),
)
_MOST_INSPECTED = 200
_ATOMS = (type(None), bool, int, float, str, bytes)


class _Step(NamedTuple):
    """Runs when the pickler gets to it. What it returns is pickled in its place."""

    run: Callable[[], object]


class _ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Copies the user's own functions and classes, where pickle would only name them."""

    installs_modules = False  # else they are private to one value, and overwrite nothing

    def __init__(self, file: io.BytesIO, table: TokenTable) -> None:
        super().__init__(file)
        self.table = table
        self.open_bindings: list[Binding] = []  # that are being pickled, the innermost last
        self.uncopied: dict[str, str] = {}  # why optional bindings fail, by label
        self._bound: set[tuple[int, str]] = set()
        self._waiting: list[Binding] | None = None  # data, while code is being pickled

    @functools.cached_property
    def reach(self) -> Reach:
        return Reach()

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if issubclass(kind, _NAMED):
            return self._reduce_named(item)
        if reducer := reducers.OTHERS.get(kind):
            return reducers.process_objects().get(id(item)) or reducer(item)
        if kind is _Step:
            return rebuild.first, (item.run(),)
        if kind is Binding:
            return self._reduce_binding(item)
        if kind is Namespace:
            return self._reduce_namespace(item)
        if kind is CellType:
            return rebuild.cell, ()  # a binding fills it
        if modules.is_own(item):
            space = self.reach.namespace(vars(item))
            return self._with_needs((rebuild.first, (space,)), self.reach.of_module(space))
        if _is_imported(item):
            return import_module, (item.__name__,)
        return instances.reduce(item, skips_new=self.installs_modules)

    def _reduce_named(self, item: Any) -> Any:
        if _is_in_library(item):
            return super().reducer_override(item) if isinstance(item, type) else NotImplemented
        needs: Iterable[object]
        if isinstance(item, type):
            needs, reduced = self.reach.of_class(item), classes.reduce_empty(item)
            virtual = classes.registered_with(item)
            needs = chain(needs, (_Call(ABCMeta.register, (item, one)) for one in virtual))
        elif isinstance(item, FunctionType):
            cells = _cells_of(item)
            arguments = item.__code__, self.reach.home_of(item), tuple(cells.values())
            needs, reduced = self.reach.of_function(item, cells), (rebuild.function, arguments)
        elif isinstance(item, _CACHED_FUNCTION):
            needs = self.reach.of_cached(item)
            reduced = rebuild.cached, (item.__wrapped__, item.cache_parameters())
        else:
            return reducers.DEFINITIONS[type(item)](item)
        named = self.reach.under_own_name(item, item.__module__, item.__qualname__)
        return self._with_needs(reduced, chain(named, needs))

    def _with_needs(self, reduced: Any, needs: Iterable[object]) -> Any:
        code, data = list[object](), list[Binding]()
        parent = self.open_bindings[-1] if self.open_bindings else None
        for need in needs:
            need = need._replace(parent=parent) if isinstance(need, Binding) else need
            is_data = isinstance(need, Binding) and not _is_inert(need.value)
            (data if is_data else code).append(need)  # type: ignore[arg-type]
        is_outermost = self._waiting is None
        waiting = self._waiting = [] if self._waiting is None else self._waiting

        def finish() -> list[Binding]:
            waiting.extend(data)
            if not is_outermost:
                return []
            self._waiting = None
            return sorted(waiting, key=lambda binding: _holds_own_objects(binding.value))

        return *reduced, [*code, _Step(finish)], None, None, rebuild.first

    def _reduce_binding(self, binding: Binding) -> Any:
        label, target, name, value, is_optional, _ = binding
        if (id(target), name) in self._bound:
            return tuple, ()
        if is_optional and label in self.uncopied:
            value = _Call(modules.Uncopied, (self.uncopied[label],))
        else:
            self._bound.add((id(target), name))
        self.open_bindings.append(binding)
        begun, ended = _Call(rebuild.begin, (label,)), _Step(lambda: bool(self.open_bindings.pop()))
        return rebuild.assign, (begun, target, name, value, ended)

    def _reduce_namespace(self, space: Namespace) -> Any:
        given = {name: space.names[name] for name in MODULE_FIELDS if name in space.names}
        if "__path__" in given:
            given["__path__"] = list(given["__path__"])
        spec_name = getattr(space.names.get("__spec__"), "name", None)
        is_installed = space.is_imported and self.installs_modules
        reduced = modules.empty_module, (given, spec_name, sorted(space.names), is_installed)
        parent, _, child = space.name.rpartition(".")
        if not (is_installed and modules.is_own(sys.modules.get(parent))):
            return reduced
        package = self.reach.namespace(vars(sys.modules[parent]))
        is_bound = package.names.get(child) is sys.modules[space.name]
        state = Binding(space.name, package, child, space) if is_bound else package
        return *reduced, state, None, None, rebuild.first


class JobPickler(_ByValuePickler):
    """Pickles a job. Its classes and named functions enter `table`."""

    installs_modules = True

    def __init__(self, file: io.BytesIO, table: TokenTable) -> None:
        super().__init__(file, table)
        self.cells: dict[str, Any] = {}  # for tracebacks: source that is in no file
        self.generators: list[tuple[str, object]] = []
        self._process_objects = reducers.process_objects()

    def reducer_override(self, item: Any) -> Any:
        kind: Any = type(item)
        if found := self._process_objects.get(id(item)):
            return found
        if kind is object:
            return reducers.library_marker(item)
        if issubclass(kind, Enum) and not _is_in_library(kind):
            return classes.reduce_member(item)
        if generators.is_generator(kind):
            self.generators.append(
                (self.open_bindings[-1].label if self.open_bindings else "the job", item)
            )
            return generators.reduce(item)
        return super().reducer_override(item)

    def _reduce_named(self, item: Any) -> Any:
        if _needs_token(item):
            self.table.add(item)
        if isinstance(item, FunctionType):
            match linecache.cache.get(item.__code__.co_filename):
                case (_, None, _, _) as cell:  # a file would have a time
                    self.cells[item.__code__.co_filename] = cell
        return super()._reduce_named(item)


class _ValuePickler(_ByValuePickler):
    def _reduce_named(self, item: Any) -> Any:
        table = self.table
        if item in table.libraries:
            return NotImplemented
        if table.may_grow and item not in table.tokens and _needs_token(item):
            table.add(item)
        if token := table.tokens.get(item):
            table.used.add(token)
            return definition_of, (token,)
        reduced = super()._reduce_named(item)
        if reduced is NotImplemented:
            table.libraries.add(item)
        return reduced


def dump_value(value: object, table: TokenTable) -> bytes:
    file = io.BytesIO()
    try:
        _ValuePickler(file, table).dump(value)
    except Error:
        raise
    except Exception as error:
        raise RecordError(f"the value {shorten(value)} cannot be pickled: {error}") from None
    return file.getvalue()


class _Call(NamedTuple):
    """A call that is made by loading it."""

    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> Any:
        return self.function, self.arguments


def _cells_of(function: FunctionType) -> dict[str, CellType]:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if "__classdict__" in cells:  # annotations look names up in their class first
        names, used = cells["__classdict__"].cell_contents, function.__code__.co_names
        cells["__classdict__"] = CellType({name: names[name] for name in used if name in names})
    return cells


def _is_inert(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_inert, value))
    return type(value) in _ATOMS or issubclass(type(value), _INERT)


def _holds_own_objects(value: object) -> bool:
    """Say whether the user's code may run as `value` is loaded. A look at its start will do."""
    found = [value]
    for item in islice(found, _MOST_INSPECTED):
        if modules.is_own(sys.modules.get(type(item).__module__)):
            return True
        if not issubclass(type(item), _INERT):
            found += gc.get_referents(item)[:_MOST_INSPECTED]
    return False


def _is_imported(item: Any) -> bool:
    return issubclass(type(item), ModuleType) and item.__name__ in sys.modules


def _is_in_library(item: Any) -> bool:
    """Say whether a worker can import a definition by its name."""
    module = sys.modules.get(item.__module__)
    if isinstance(item, type) and item.__flags__ & rebuild.IMMUTABLE_TYPE:
        return True
    # A patch may bear the name of what it wraps.
    names = item.__globals__ if isinstance(item, FunctionType) else {}
    written_in = sys.modules.get(names.get("__name__", ""))
    return not modules.is_own(module) and not modules.is_own(written_in) and _has_its_name(item)


def _has_its_name(item: Any) -> bool:
    name = getattr(item, "__qualname__", item.__name__)
    try:
        return "<locals>" not in name and attrgetter(name)(sys.modules[item.__module__]) is item
    except AttributeError, KeyError, Error:  # the last from a worker's copy of a module
        return False


def _needs_token(item: Any) -> bool:
    """Other functions do without, since each record may bring a new closure."""
    is_function = isinstance(item, FunctionType | _CACHED_FUNCTION)
    is_lasting = _has_its_name(item) if is_function else isinstance(item, type | sentinel)
    return is_lasting and not _is_in_library(item)
