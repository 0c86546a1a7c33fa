"""How the user's functions and values are pickled: cloudpickle, with what it lacks."""

import functools
import io
import sys
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from mapreduce.errors import Error, RecordError, UsageError, shorten
from mapreduce.workers import modules
from mapreduce.workers.classes import ClassTable, class_of

_CACHED_FUNCTION = type(functools.cache(len))


def dump_job(job: object, table: ClassTable) -> tuple[bytes, modules.Globals]:
    """Pickle `job` and then the classes of `table`, which gains those that the job uses."""
    file = io.BytesIO()
    pickler = _JobPickler(file, table)
    try:
        pickler.dump(job)
        pickler.dump(list(table.tokens))  # may find classes that those classes use
        pickler.dump(table.tokens)
    except Exception as error:
        raise UsageError(
            f"the job's functions cannot be pickled for the workers: {error}\n"
            "make such objects in a setup function, or in a helper under functools.cache"
        ) from error
    finally:
        for module in pickler.by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), modules.globals_of(pickler.imported)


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
        if isinstance(item, type):
            if self.table.may_grow and not _has_importable_name(item):
                self.table.add(item)
            if item in self.table.tokens:
                return class_of, (self.table.tokens[item],)
        return super().reducer_override(item)


class _JobPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, table: ClassTable) -> None:
        super().__init__(file)
        self.table = table
        self.imported: set[str] = set()  # the modules that workers will import
        self.by_value: list[ModuleType] = []

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ModuleType | type | FunctionType | _CACHED_FUNCTION):
            name = item.__name__ if isinstance(item, ModuleType) else item.__module__
            self._meet(name)
            if name not in self.imported or not _has_importable_name(item):
                if isinstance(item, type):
                    self.table.add(item)
                elif isinstance(item, _CACHED_FUNCTION):
                    return _cached, (item.__wrapped__, item.cache_parameters())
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
    if isinstance(item, ModuleType):
        return True
    try:
        named = attrgetter(item.__qualname__)(sys.modules[item.__module__])
    except (AttributeError, KeyError):
        return False
    return named is item and item.__module__ != "__main__"
