"""Copies the instances of the user's classes that pickle would run the user's code to make.

It calls an exception's `__init__` with the wrong arguments, drops the attributes of a `Counter`,
and asks the `__getattr__` of an empty object for `__setstate__`.
"""

import copyreg
import sys
from functools import lru_cache
from types import FunctionType, MemberDescriptorType
from typing import Any

from mapreduce.workers.shipping import rebuild
from mapreduce.workers.shipping.modules import is_own

_PICKLING_HOOKS = {"__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__"}
_CONSTRUCTED = (BaseException, dict, set, frozenset)


def reduce(item: Any, *, skips_new: bool) -> Any:
    """A record keeps its `__new__`, which may look up the receiver's one instance."""
    kind: Any = type(item)
    if (base := _library_base(kind)) is None or _has_registered_reducer(kind):
        return NotImplemented
    reduced: list[Any] = [*item.__reduce_ex__(5), None, None, None]
    make, arguments, state, items, pairs = reduced[:5]
    if make is kind:
        make, arguments = rebuild.constructed, (kind, base, *arguments)
        state = item.__getstate__()
    elif skips_new and make is copyreg.__newobj__:  # type: ignore[attr-defined]
        make, arguments = rebuild.allocated, (kind, base, *arguments[1:])
    if isinstance(getattr(kind, "__setstate__", None), FunctionType):
        return make, arguments, state, items, pairs
    if issubclass(kind, BaseException):
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        state = attributes, _builtin_fields(item) | slots
    return make, arguments, state, items, pairs, rebuild.set_state


def _has_registered_reducer(kind: type) -> bool:
    """Dask has tblib register one for every exception, which drops slots."""
    reducer = copyreg.dispatch_table.get(kind)
    return reducer is not None and not str(reducer.__module__).startswith("tblib")


def _builtin_fields(error: BaseException) -> dict[str, object]:
    """Return `errno` and the like, which the user's `__init__` may have set."""
    fields = {
        name: getattr(error, name, None)
        for base in type(error).__mro__
        if base.__module__ == "builtins" and base is not BaseExceptionGroup  # its are read-only
        for name, field in vars(base).items()
        if isinstance(field, MemberDescriptorType) and name != "obj"  # pickle leaves that out too
    }
    return {name: value for name, value in fields.items() if value is not None}


@lru_cache(maxsize=256)
def _library_base(kind: type) -> type | None:
    """Return the standard class that can make a `kind`, or None to leave it to pickle."""
    own = [one for one in kind.__mro__ if is_own(sys.modules.get(one.__module__))]
    defined = {name for one in own for name in vars(one)}
    others = [one for one in kind.__mro__ if one not in own]
    bases = [one for one in others if one.__module__ not in ("abc", "typing", "collections.abc")]
    is_standard = all(one.__module__ in ("builtins", "collections") for one in bases)
    is_at_risk = issubclass(kind, _CONSTRUCTED) or defined & {"__new__", "__getattr__"}
    return (
        bases[0] if own and is_standard and is_at_risk and not defined & _PICKLING_HOOKS else None
    )
