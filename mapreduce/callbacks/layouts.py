"""Takes instances of simple classes apart into fields, which is far cheaper than pickling each."""

import copyreg
from collections.abc import Callable
from datetime import timezone
from functools import partial
from operator import attrgetter, methodcaller
from pickle import PicklingError
from typing import Any, NamedTuple
lazy import dataclasses

from mapreduce.errors import Error

type Fields = tuple[Any, ...]

_MOST_CLASSES = 256  # since each record may bring a new one
_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs_ex__"}
_HOOKS |= {"__getattr__", "__getattribute__"}
_NUMPY_SCALARS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_NUMPY_SCALARS |= {"bool", "float32", "float64"}


class Layout(NamedTuple):
    split: Callable[[Any], Fields | None]  # None for an instance that must be pickled after all
    join: Callable[[Fields], Any]


class Dumper(dict[type, tuple[bytes, Callable[[Any], Fields | None]] | None]):
    """Pickles values. Indexed by a class, it gives that class pickled and its `split`, or None."""

    def __init__(self, dumps: Callable[[Any], bytes]) -> None:
        self.dumps = dumps

    def __missing__(self, kind: type) -> object:
        if len(self) >= _MOST_CLASSES:
            self.clear()
        layout = _layout_of(kind)
        try:
            self[kind] = (self.dumps(kind), layout.split) if layout else None
        except Error:  # pickling the value will say why
            self[kind] = None
        return self[kind]


class Loader(dict[bytes, Callable[[Fields], Any]]):
    """Unpickles values. Indexed by a pickled class, it gives the `join` of that class."""

    def __init__(self, loads: Callable[[bytes], Any]) -> None:
        self.loads = loads

    def __missing__(self, pickled: bytes) -> object:
        if len(self) >= _MOST_CLASSES:
            self.clear()
        self[pickled] = _plain_layout(self.loads(pickled)).join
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
    names = tuple(field.name for field in dataclasses.fields(kind))
    return _dict_layout(kind, names) if kind.__dictoffset__ else _slots_layout(kind, names)


def _library_layout(kind: Any) -> Layout | None:
    if kind is set or kind is frozenset:
        return Layout(tuple, kind)
    if kind is timezone:
        return Layout(methodcaller("__getinitargs__"), lambda fields: kind(*fields))
    match kind.__module__, kind.__qualname__:  # by name, so as to import none of them
        case "zoneinfo", "ZoneInfo":
            return Layout(_zone_key, lambda fields: kind(*fields))
        case "uuid", "UUID":
            return Layout(_uuid_number, lambda fields: kind(int=fields[0]))
        case "numpy", name if name in _NUMPY_SCALARS:
            plain = bool if name == "bool" else float if "float" in name else int
            return Layout(lambda number: (plain(number),), lambda fields: kind(fields[0]))
    return None


def _zone_key(zone: Any) -> Fields | None:
    try:
        key, is_cached = zone.__reduce__()[1]
    except PicklingError:  # it was read from a file
        return None
    return (key,) if is_cached else None


def _uuid_number(uuid: Any) -> Fields | None:
    return (uuid.int,) if uuid.is_safe._value_ is None else None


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
    return not slots if kind.__dictoffset__ else len(slots) > 1 and slots == names


def _dict_layout(kind: type, names: tuple[str, ...]) -> Layout:
    def split(item: Any) -> Fields | None:
        state = item.__dict__
        return tuple(state.values()) if tuple(state) == names else None

    def join(fields: Fields) -> Any:
        item: Any = object.__new__(kind)
        item.__dict__.update(zip(names, fields))  # noqa: B905 (a keyword doubles the cost)
        return item

    return Layout(split, join)


def _slots_layout(kind: type, names: tuple[str, ...]) -> Layout:
    get = attrgetter(*names)

    def split(item: Any) -> Any:
        try:
            return get(item)
        except AttributeError:  # a slot is empty
            return None

    def join(fields: Fields) -> Any:
        item: Any = object.__new__(kind)
        for at, name in enumerate(names):
            object.__setattr__(item, name, fields[at])
        return item

    return Layout(split, join)
