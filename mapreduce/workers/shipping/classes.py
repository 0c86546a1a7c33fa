"""Takes one of the user's classes apart: an empty class to make, and the attributes to set."""

import abc
import annotationlib
import re
import sys
from collections.abc import Iterator
from enum import Enum
from types import BuiltinFunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from mapreduce.workers.shipping import rebuild
from mapreduce.workers.shipping.bytecode import Path
from mapreduce.workers.shipping.tokens import token_of

_LAYOUT = ("__module__", "__slots__")
_REMADE = (*_LAYOUT, "_abc_impl", "__classdictcell__")


def reduce_empty(kind: type) -> Any:
    layout = {name: vars(kind)[name] for name in _LAYOUT if name in vars(kind)}
    layout["__qualname__"] = kind.__qualname__
    arguments = token_of(kind), type(kind), kind.__name__, kind.__bases__, layout
    if isinstance(kind, getattr(sys.modules.get("msgspec"), "StructMeta", ())):
        return _reduce_struct(kind, layout, arguments)
    makers = (vars(meta).get("__new__") for meta in type(kind).__mro__[:-2])
    if any(isinstance(maker, BuiltinFunctionType) for maker in makers):
        raise TypeError(f"only an import can make a class of {type(kind).__name__}")
    return rebuild.empty_class, arguments


def _reduce_struct(kind: Any, layout: dict[str, Any], arguments: tuple[object, ...]) -> Any:
    """msgspec's compiled metaclass fixes the fields, so they are given to it again."""
    names, nothing = kind.__struct_fields__, sys.modules["msgspec"].NODEFAULT
    defaults = dict(zip(reversed(names), reversed(kind.__struct_defaults__), strict=False))
    renamed = dict(zip(names, kind.__struct_encode_fields__, strict=True))
    fields = {}
    for name in filter(names.__contains__, _annotations_as_text(kind)):
        default = defaults.get(name, nothing)
        is_made = type(default).__module__ == "msgspec._core" and hasattr(default, "factory")
        given = {"default_factory": default.factory} if is_made else {"default": default}
        fields[name] = given | {"name": renamed[name]}
    config = kind.__struct_config__
    options = {name: getattr(config, name) for name in dir(config) if not name.startswith("_")}
    options["kw_only"] = not fields.keys() <= set(kind.__match_args__)
    layout.pop("__slots__", None)
    if hasattr(kind, "__post_init__"):
        layout["__post_init__"] = kind.__post_init__
    return rebuild.empty_struct, (fields, *arguments, options)


def attributes_of(kind: type) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(kind).items()):
        is_slot = isinstance(value, MemberDescriptorType) and value.__objclass__ is kind
        if name not in _REMADE and not is_slot and not isinstance(value, GetSetDescriptorType):
            yield name, value


def registered_with(kind: type) -> list[type]:
    """Return the virtual subclasses of an abstract class."""
    references = abc._get_dump(kind)[0] if isinstance(kind, abc.ABCMeta) else ()  # type: ignore[attr-defined]
    return [subclass for reference in references if (subclass := reference())]


def names_in_annotations(kind: type) -> Iterator[Path]:
    """Yield what quoted annotations name. Libraries look those up in the class's module."""
    annotate = vars(kind).get("__annotate_func__")
    constants = getattr(getattr(annotate, "__code__", None), "co_consts", ())
    quoted = vars(kind).get("__annotations__", {})
    fields = _annotations_as_text(kind) if annotate else ()
    texts = [*(one for one in constants if one not in fields), *quoted.values()]
    for text in texts:
        for name in re.findall(r"[\w.]+", text) if isinstance(text, str) else ():
            yield tuple(name.split("."))


def _annotations_as_text(kind: type) -> dict[str, str]:
    return annotationlib.get_annotations(kind, format=annotationlib.Format.STRING)


def reduce_member(member: Enum) -> Any:
    """Pickle would ask the class for the member, and the class is still empty."""
    base: Any = type(member)._member_type_  # type: ignore[attr-defined]
    mixed_in = base.__getnewargs__(member) if hasattr(base, "__getnewargs__") else ()
    return rebuild.enum_member, (type(member), *mixed_in), vars(member), None, None, rebuild.fill
