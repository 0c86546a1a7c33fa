"""How the user's functions and values are pickled: cloudpickle, with what it lacks."""

import functools
import io
import linecache
import marshal
import sys
import threading
from collections.abc import Collection
from operator import attrgetter
from types import CodeType, FunctionType, GeneratorType, ModuleType
from typing import Any

import cloudpickle

from mapreduce.errors import Error, RecordError, UsageError, shorten
from mapreduce.workers import modules
from mapreduce.workers.classes import ClassTable, class_of
from mapreduce.workers.module_data import CACHED_FUNCTION, Snapshot, origin_of

_registry_lock = threading.RLock()  # cloudpickle has one list of modules to pickle by value


def dump_code(
    code: object, table: ClassTable, sent: Collection[type] = ()
) -> tuple[bytes, modules.Globals]:
    """Return several pickles, and the globals of the modules that they have workers import.

    The first holds `code`, and the last the tokens of `table`, the text of notebook cells, and what
    the globals borrow from a script. `table` gains the classes that any of it uses. Workers already
    have the classes that were `sent`.
    """
    file = io.BytesIO()
    pickler, snapshot = _CodePickler(file, table, sent), Snapshot()
    with _registry_lock:
        try:
            pickler.dump(code)
            pickler.dump(list(table.tokens))  # may find classes that those classes use
            seen: set[str] = set()
            while modules_met := pickler.imported - seen:  # what is borrowed may use more
                seen |= modules_met
                snapshot.take(sorted(modules_met))
                pickler.dump(list(snapshot.borrowed.values()))
            pickler.dump((table.tokens, pickler.cells, snapshot.borrowed))
        except Exception as error:
            raise UsageError(
                f"the job's functions cannot be pickled for the workers: {error}\n"
                "make such objects in a setup function, in a helper under functools.cache, "
                "or in a module that you import"
            ) from error
        finally:
            for module in pickler.by_value:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), snapshot.globals


def dump_value(value: object, table: ClassTable) -> bytes:
    file = io.BytesIO()
    pickler = _ValuePickler(file)
    pickler.table = table
    try:
        pickler.dump(value)
    except Error:
        raise
    except Exception as error:
        raise RecordError(f"the value {shorten(value)} cannot be pickled: {error}") from None
    return file.getvalue()


class _ValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    table: ClassTable

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType):
            if self.table.may_grow:
                self._admit(item)
            if item in self.table.tokens:
                return class_of, (self.table.tokens[item],)
        elif isinstance(item, GeneratorType):
            raise TypeError("make a list of the generator; and a combiner returns, never yields")
        return super().reducer_override(item)

    def _admit(self, item: Any) -> None:
        """Give `item` a token if workers could not import it."""
        if item in self.table.tokens or item in self.table.importable:
            return
        if not _has_importable_name(item):
            if isinstance(item, type):  # each record may bring a new closure
                self.table.add(item)
        elif modules.can_import(sys.modules[item.__module__]):
            self.table.importable.add(item)
        else:
            self.table.add(item)


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, table: ClassTable, sent: Collection[type]) -> None:
        super().__init__(file)
        self.table, self.sent = table, sent
        self.imported: set[str] = set()  # the modules that workers will import
        self.by_value: list[ModuleType] = []
        self.cells: dict[str, Any] = {}  # for tracebacks: source that is in no file

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):  # cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(item),)
        if type(item) is functools.cached_property:  # it holds a lock before Python 3.12
            return functools.cached_property, (item.func,), {"attrname": item.attrname}
        if isinstance(item, ModuleType):
            self._meet(item.__name__)
        elif isinstance(item, type | FunctionType | CACHED_FUNCTION):
            self._meet(item.__module__)
            if item.__module__ not in self.imported or not _has_importable_name(item):
                return self._reduce_by_value(item)
        return super().reducer_override(item)

    def _reduce_by_value(self, item: Any) -> Any:
        if item in self.sent:
            return class_of, (self.table.tokens[item],)
        if isinstance(item, CACHED_FUNCTION):
            return _cached, (item.__wrapped__, item.cache_parameters())
        if isinstance(item, type):
            self.table.add(item)
            return super().reducer_override(item)
        match linecache.cache.get(item.__code__.co_filename):
            case (_, None, _, _) as cell:  # a file would have a time
                self.cells[item.__code__.co_filename] = cell
        for name in modules.imports_in(item.__code__, item.__globals__.get("__package__")):
            self._meet(name)
        if origin_of(item) != item.__module__:  # a patch, which bears the name of what it wraps
            return self._dynamic_function_reduce(item)
        return super().reducer_override(item)

    def _meet(self, name: str) -> None:
        module = sys.modules.get(name)
        if module is None or name == "__main__" or name in self.imported:
            return
        if name in cloudpickle.list_registry_pickle_by_value():
            return
        if modules.can_import(module):
            self.imported.add(name)
        else:
            cloudpickle.register_pickle_by_value(module)
            self.by_value.append(module)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _has_importable_name(item: Any) -> bool:
    try:
        named = attrgetter(item.__qualname__)(sys.modules[item.__module__])
    except AttributeError, KeyError:
        return False
    return named is item and origin_of(item) == item.__module__ != "__main__"
