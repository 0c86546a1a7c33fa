"""How to copy the standard types that neither pickle nor cloudpickle copies faithfully."""

import annotationlib
import contextvars
import functools
import marshal
import struct
import sys
import threading
import typing
import weakref
from collections.abc import Callable
from contextlib import suppress
from io import TextIOWrapper
from types import CodeType, GeneratorType, LazyImportType, ModuleType
from typing import Any, NoReturn

from mapreduce.workers.shipping import rebuild
from mapreduce.workers.shipping.modules import is_own

# Each process has its own of these, however the user's code came by them.
_PROCESS_OBJECTS = [
    ("os", "environ"),
    ("sys", "stdout"),
    ("sys", "stderr"),
    ("random", "_inst"),
    ("numpy.random.mtrand", "_rand"),
]


def process_objects() -> dict[int, Any]:
    """Return, by id, how to find a worker's own stdout, random generators and so on."""
    return {
        id(getattr(module, name)): (getattr, (module, name))
        for home, name in _PROCESS_OBJECTS
        if (module := sys.modules.get(home))
    }


def library_marker(marker: object) -> Any:
    """A library knows its `object()` by identity, so a copy would not do."""
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and not is_own(module):
            for name, value in list(vars(module).items()):
                if value is marker:
                    return getattr, (module, name)
    return NotImplemented


def _refusal(reason: str) -> Callable[[object], NoReturn]:
    def refuse(_: object) -> NoReturn:
        raise TypeError(reason)

    return refuse


def _context_variable(variable: Any) -> Any:
    options, context = {}, contextvars.copy_context()
    with suppress(LookupError):
        options["default"] = contextvars.Context().run(variable.get)
    values = [context[variable]] if variable in context else []
    return rebuild.context_variable, (variable.name, options, values)


def _forward_reference(reference: Any) -> Any:
    """It holds all the globals of its module, which its owner leads to anyway."""
    state = {"__owner__": reference.__owner__, "__forward_module__": reference.__forward_module__}
    return annotationlib.ForwardRef, (reference.__forward_arg__,), (None, state)


def _type_parameter(parameter: Any) -> Any:
    def evaluated(part: str) -> Any:
        evaluate: Any = getattr(parameter, f"evaluate_{part}", None)
        lenient = annotationlib.Format.FORWARDREF
        return evaluate and annotationlib.call_evaluate_function(evaluate, lenient)

    flags = ("covariant", "contravariant", "infer_variance")
    options = {flag: True for flag in flags if getattr(parameter, f"__{flag}__", False)}
    options |= {"bound": bound} if (bound := evaluated("bound")) else {}
    options |= {"default": evaluated("default")} if parameter.has_default() else {}
    arguments = parameter.__name__, *(evaluated("constraints") or ())
    return rebuild.call, (type(parameter), arguments, options)


def _type_alias(alias: Any) -> Any:
    stars = {typing.TypeVarTuple: "*", typing.ParamSpec: "**"}
    parameters = [stars.get(type(one), "") + one.__name__ for one in alias.__type_params__]
    return rebuild.type_alias, (alias.__name__, alias.__module__, parameters, alias.evaluate_value)


def _partial_method(method: Any) -> Any:
    return object.__new__, (functools.partialmethod,), vars(method)


def _weak_mapping(mapping: Any) -> Any:
    return type(mapping), (), None, None, iter(list(mapping.items()))


# Pickle would look these up by name, which serves only those of a library.
DEFINITIONS: dict[type, Callable[[Any], Any]] = {
    sentinel: lambda marker: (sentinel, (marker.__name__,)),
    typing.NewType: lambda new: (object.__new__, (typing.NewType,), vars(new)),
    typing.TypeAliasType: _type_alias,
    **dict.fromkeys([typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple], _type_parameter),
}
OTHERS: dict[type, Callable[[Any], Any]] = {
    CodeType: lambda code: (marshal.loads, (marshal.dumps(code),)),
    GeneratorType: _refusal("make a list of the generator; and a combiner returns, never yields"),
    LazyImportType: lambda name: (rebuild.first, (name.resolve(),)),
    TextIOWrapper: _refusal("it is an open file"),  # cloudpickle would make a StringIO of it
    annotationlib.ForwardRef: _forward_reference,
    contextvars.ContextVar: _context_variable,
    functools.partialmethod: _partial_method,
    struct.Struct: lambda layout: (struct.Struct, (layout.format,)),
    threading.Lock: lambda _: (threading.Lock, ()),
    threading.local: lambda local: (threading.local, (), vars(local)),
    type(threading.RLock()): lambda _: (threading.RLock, ()),
    weakref.ref: lambda reference: (weakref.ref, (reference(),)),
    weakref.WeakKeyDictionary: _weak_mapping,
    weakref.WeakValueDictionary: _weak_mapping,
}
