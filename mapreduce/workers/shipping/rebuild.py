"""What a pickle calls to make functions and classes. Most start empty, so they may form cycles."""

import abc
import contextvars
import functools
from contextlib import ExitStack, suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

lazy import msgspec

from mapreduce.workers.shipping.tokens import definition_of, token_of

loading: list[str] = []  # the names of the values that are being loaded, the innermost last
IMMUTABLE_TYPE = 1 << 8  # the flag of a class that is defined in C


def first(value: object, *_loaded_too: object) -> object:
    return value


def begin(label: str) -> None:
    loading.append(label)


def assign(_begun: None, target: Any, name: str, value: object, _ended: object) -> None:
    # A metaclass has had its say in the driver.
    (type.__setattr__ if isinstance(target, type) else setattr)(target, name, value)
    loading.pop()


def function(code: CodeType, module: ModuleType, cells: tuple[CellType, ...]) -> FunctionType:
    return FunctionType(code, vars(module), closure=cells)


def cell() -> CellType:
    return CellType()


def cached(wrapped: Any, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(wrapped)


def context_variable(name: str, options: dict[str, Any], values: list[object]) -> object:
    variable = contextvars.ContextVar[object](name, **options)
    for value in values:
        variable.set(value)
    return variable


def empty_class(
    token: str, meta: Any, name: str, bases: Any, layout: dict[str, Any], options: Any = None
) -> Any:
    """Make a class without the hooks that made the driver's: all that they did is copied.

    Only a compiled metaclass is called, with `options`.
    """
    with suppress(KeyError):
        return definition_of(token)
    with ExitStack() as undo:
        for base in bases:
            _mute_subclass_hook(base, undo)
        if options is not None:
            made = meta(name, bases, layout, **options)
        else:
            root: Any = abc.ABCMeta if issubclass(meta, abc.ABCMeta) else type
            made = root.__new__(meta, name, bases, layout)
    token_of(made, token)
    return made


def _mute_subclass_hook(base: type, undo: ExitStack) -> None:
    name = "__init_subclass__"
    if not base.__flags__ & IMMUTABLE_TYPE:
        if name in vars(base):
            undo.callback(type.__setattr__, base, name, vars(base)[name])
        else:
            undo.callback(type.__delattr__, base, name)
        type.__setattr__(base, name, staticmethod(lambda: None))


def empty_struct(fields: dict[str, dict[str, Any]], *arguments: Any) -> Any:
    token, meta, name, bases, layout, options = arguments
    layout |= {field: msgspec.field(**given) for field, given in fields.items()}
    layout["__annotations__"] = dict.fromkeys(fields, Any)
    made = empty_class(token, meta, name, bases, layout, options)
    made.__annotate__ = None
    with suppress(AttributeError):
        del made.__annotations__  # the real ones follow
    return made


def enum_member(kind: Any, *mixed_in: object) -> object:
    return kind._member_type_.__new__(kind, *mixed_in)


def fill(instance: object, attributes: dict[str, object]) -> None:
    vars(instance).update(attributes)


def allocated(kind: type, base: Any, *arguments: object) -> object:
    return base.__new__(kind, *arguments)


def constructed(kind: type, base: Any, *arguments: object) -> object:
    instance = allocated(kind, base, *arguments)
    base.__init__(instance, *arguments)
    return instance


def set_state(instance: object, state: Any) -> None:
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes is instance:  # a dict whose keys are its attributes
        object.__setattr__(instance, "__dict__", instance)
    elif attributes:
        fill(instance, attributes)
    for name, value in slots.items():
        object.__setattr__(instance, name, value)


def type_alias(name: str, module: str, parameters: list[str], evaluate: Any) -> object:
    """Only a `type` statement puts off evaluating the value, which may refer to the alias."""

    def value() -> object:
        own = {parameter.__name__: parameter for parameter in names[name].__type_params__}
        code = getattr(evaluate, "__code__", None)
        for variable, holder in zip(code.co_freevars, evaluate.__closure__) if code else ():  # noqa: B905
            holder.cell_contents = own.get(variable, holder.cell_contents)
        return evaluate(1)

    names: dict[str, Any] = {"__name__": module, "_value": value}
    exec(f"type {name}{f'[{", ".join(parameters)}]' if parameters else ''} = _value()", names)
    return names[name]


def call(function: Any, arguments: tuple[object, ...], options: dict[str, object]) -> object:
    return function(*arguments, **options)
