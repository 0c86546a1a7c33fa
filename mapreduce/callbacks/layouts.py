"""Takes instances of simple classes apart into fields, which is far cheaper than pickling each."""

import copyreg
import sys
from collections.abc import Callable
from datetime import timezone
from functools import lru_cache, partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple
lazy import dataclasses
lazy import inspect
lazy from pickle import PicklingError
lazy from zoneinfo import ZoneInfo

from mapreduce.errors import Error

type Fields = tuple[Any, ...]

_MOST_CLASSES = 256  # since each record may bring a new one
_MOST_ZONES = 1024
_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs_ex__"}
_HOOKS |= {"__getattr__", "__getattribute__"}
_NUMPY_SCALARS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_NUMPY_SCALARS |= {"bool", "float32", "float64"}


class Layout(NamedTuple):
    """With `names`, the codec sets those attributes itself, and `join` is just the class.

    With no `split`, it also takes them from the `__dict__`.
    """

    split: Callable[[Any], Fields | None] | None  # gives None if it must be pickled after all
    join: Callable[[Fields], Any]
    names: tuple[str, ...] | None = None


class Dumper(dict[type, tuple[bytes, Any, Any] | None]):
    """Pickles values. Indexed by a class, it gives None, or that pickled, `split` and `names`."""

    def __init__(self, dumps: Callable[[Any], bytes]) -> None:
        self.dumps = dumps

    def __missing__(self, kind: type) -> object:
        if len(self) >= _MOST_CLASSES:
            self.clear()
        layout = _layout_of(kind)
        try:
            self[kind] = (self.dumps(kind), layout.split, layout.names) if layout else None
        except Error:  # pickling the value will say why
            self[kind] = None
        return self[kind]


class Loader(dict[bytes, tuple[Any, ...]]):
    """Unpickles values. Indexed by a pickled class, it gives its `join` and `names`."""

    def __init__(self, loads: Callable[[bytes], Any]) -> None:
        self.loads = loads

    def __missing__(self, pickled: bytes) -> object:
        if len(self) >= _MOST_CLASSES:
            self.clear()
        self[pickled] = _plain_layout(self.loads(pickled))[1:]
        return self[pickled]


def _layout_of(kind: type) -> Layout | None:
    """Return None unless the fields make just what pickle would make."""
    if kind in copyreg.dispatch_table:
        return None
    is_plain = _library_layout(kind) or _is_named_tuple(kind) or _is_plain_dataclass(kind)
    return _plain_layout(kind) if is_plain else None


def _plain_layout(kind: Any) -> Layout:
    if layout := _library_layout(kind):
        return layout
    if issubclass(kind, tuple):
        return Layout(tuple, partial(tuple.__new__, kind))
    names = tuple(sys.intern(field.name) for field in dataclasses.fields(kind))
    return Layout(None if kind.__dictoffset__ else _slots_getter(names), kind, names)


def _library_layout(kind: Any) -> Layout | None:
    if kind is set or kind is frozenset:
        return Layout(tuple, kind)
    if kind is timezone:
        return Layout(methodcaller("__getinitargs__"), lambda fields: kind(*fields))
    match kind.__module__, kind.__qualname__:  # by name, so as to import nothing
        case "numpy", name if name in _NUMPY_SCALARS:
            plain = bool if name == "bool" else float if "float" in name else int
            return Layout(lambda number: (plain(number),), lambda fields: kind(fields[0]))
    return None


@lru_cache(_MOST_ZONES)
def zone_key(zone: Any) -> bytes | None:
    """Return the name that gives this `ZoneInfo` back, if one does."""
    try:
        key, is_cached = zone.__reduce__()[1]
    except PicklingError:  # it was read from a file
        return None
    return key.encode() if is_cached and type(key) is str else None


@lru_cache(_MOST_ZONES)
def zone_of(key: bytes) -> ZoneInfo:
    return ZoneInfo(key.decode())


def _defined_by(kind: type) -> set[str]:
    """Return the names that a class adds to the built-in ones, but for a dataclass's own hooks."""
    return {
        name
        for base in kind.__mro__
        if base not in (object, tuple)
        for name, member in vars(base).items()
        if name not in _HOOKS or getattr(member, "__module__", None) != "dataclasses"
    }


def _is_named_tuple(kind: type) -> bool:
    is_direct = tuple in kind.__bases__ and {"_fields", "_make"} <= vars(kind).keys()
    return is_direct and not kind.__dictoffset__ and not _HOOKS & _defined_by(kind)


def _is_plain_dataclass(kind: Any) -> bool:
    """One that compares by identity is left to pickle, which keeps identity within a value."""
    if "__dataclass_params__" not in vars(kind) or not kind.__dataclass_params__.eq:
        return False
    if issubclass(kind, tuple) or (_HOOKS | {"__new__", "__getnewargs__"}) & _defined_by(kind):
        return False
    slots = set(copyreg._slotnames(kind))  # type: ignore[attr-defined]
    names = {field.name for field in dataclasses.fields(kind)}
    if not kind.__dictoffset__:
        return len(slots) > 1 and slots == names
    # Pickle fills the `__dict__`, and so passes by a descriptor.
    members = (vars(base).get(name) for base in kind.__mro__ for name in names)
    return not slots and not any(map(inspect.isdatadescriptor, members))


def _slots_getter(names: tuple[str, ...]) -> Callable[[Any], Fields | None]:
    get = attrgetter(*names)

    def split(item: Any) -> Any:
        try:
            return get(item)
        except AttributeError:  # a slot is empty
            return None

    return split
