"""A digest of a value, with all the code and data that it reaches, alike in every process.

It is the pickle that workers would get, less what differs without mattering: the order of sets,
which strings are one object, line numbers, and the names that the code does not reach.
"""

import io
import marshal
import os
import sys
from types import CodeType
from typing import Any
lazy import decimal

from xxhash import xxh3_128_hexdigest

from mapreduce.engine import environment
from mapreduce.workers.shipping.job import JobSerializer
from mapreduce.workers.shipping.pickler import JobPickler
from mapreduce.workers.shipping.reach import Binding, Namespace
from mapreduce.workers.shipping.tokens import TokenTable

_CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
    *("co_exceptiontable", "co_qualname"),
)
_READS_ENVIRONMENT = {"environ", "environb", "getenv", "getenvb", "expandvars"}
_RUNS_PROGRAMS = {"subprocess", "popen", "system"}  # which read variables unseen
_READS_ARGUMENTS = {"argv", "orig_argv", "parse_args", "parse_known_args"}


def fingerprint(value: object) -> str:
    """Raise a `UsageError` if the value cannot be pickled."""
    return xxh3_128_hexdigest(_Canonical(value).pickled)


class _CanonicalPickler(JobPickler):
    """Its pickles are compared, and cannot be loaded."""

    def __init__(self, file: io.BytesIO, table: TokenTable) -> None:
        super().__init__(file, table)
        self.strings: dict[str, str] = {}
        self.places: list[object] = []  # of the user's modules
        self._sets: dict[int, tuple[object, list[Any]]] = {}

    def persistent_id(self, item: Any) -> Any:
        if type(item) is str:
            return self.strings.setdefault(item, item)
        if type(item) in (set, frozenset):
            if id(item) not in self._sets:
                self._sets[id(item)] = item, [type(item), *sorted(item, key=repr)]
            return self._sets[id(item)][1]
        return None

    def reducer_override(self, item: Any) -> Any:
        if type(item) is CodeType:
            return tuple, ([getattr(item, field) for field in _CODE_FIELDS],)
        return super().reducer_override(item)

    def _reduce_binding(self, binding: Binding) -> Any:
        if binding.name == "__firstlineno__":
            return tuple, ()
        return super()._reduce_binding(binding)

    def _reduce_namespace(self, space: Namespace) -> Any:
        make, (fields, *_), *rest = super()._reduce_namespace(space)
        self.places.append(fields)
        return make, (space.name,), *rest


class _Canonical(JobSerializer):
    def __init__(self, value: object) -> None:
        self._table, self._uncopied = TokenTable(may_grow=False), {}
        self.pickled = self._pickle_afresh(value)[1].getvalue()

    def _new_pickler(self, file: io.BytesIO) -> Any:
        return _CanonicalPickler(file, self._table)

    def _dump_manifest(self, pickler: Any) -> None:
        sources = pickler.reach.sources.items()
        pickler.dump([(name, marshal.loads(source.code)) for name, source in sources if source])
        pickler.dump(list(self._table.tokens.values()))  # by which records name classes
        named = set(pickler.strings)
        if named & {"__file__", "__path__"}:
            pickler.dump(pickler.places)
        if named & _RUNS_PROGRAMS:
            pickler.dump(environment.relevant(os.environ, named))
        elif named & _READS_ENVIRONMENT:  # workers note the others, if they are read
            pickler.dump(
                [(name, os.environ[name]) for name in sorted(named & {*os.environ} - {"_"})]
            )
        if named & _READS_ARGUMENTS:
            pickler.dump(sys.argv)


def interpreter_state() -> object:
    """Return what else of the driver the user's functions see."""
    return os.getcwd(), sys.getrecursionlimit(), sys.get_int_max_str_digits(), _decimal_context()


def _decimal_context() -> str:
    context = decimal.getcontext().copy()
    context.clear_flags()
    return repr(context)
