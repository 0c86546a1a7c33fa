"""Checks of the arguments that users pass. Each raises a `UsageError` that names the argument."""

import operator
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from mapreduce.errors import UsageError, shorten

# The flags of a function's code, as in `inspect`, which is slow to import.
_GENERATOR, _ASYNC = 0x20, 0x80 | 0x200


def check_integer(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Return `value` as a plain int."""
    with suppress(TypeError):
        number = operator.index(value)
        if not isinstance(value, bool) and least <= number and (most is None or number <= most):
            return number
    span = f"from {least} " + ("up" if most is None else f"to {most}")
    raise UsageError(f"{name} must be a whole number {span}, not {shorten(value)}")


def check_flags(**flags: object) -> None:
    for name, flag in flags.items():
        if not isinstance(flag, bool) and getattr(flag, "dtype", None) != "bool":  # NumPy's
            raise UsageError(f"{name} must be True or False, not {shorten(flag)}")


def check_path(name: str, path: str | bytes | os.PathLike[Any]) -> str:
    """Return `path` as a str."""
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(path):
            return os.fsdecode(path)
    raise UsageError(f"{name} has a character that no path can hold: {shorten(path)}")


def check_names(name: str, names: Any) -> tuple[str, ...]:
    """Return the names of some fields, which must be distinct strings in a fixed order."""
    is_ordered = isinstance(names, Iterable) and not isinstance(names, str | set | frozenset)
    listed = tuple(names) if is_ordered else ()
    if not listed or not all(isinstance(one, str) for one in listed):
        raise UsageError(f"{name} must be a list of names, not {shorten(names)}")
    if len(set(listed)) < len(listed):
        raise UsageError(f"{name} holds a name twice: {shorten(listed)}")
    return listed


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {shorten(value)}")


def check_functions(**functions: object) -> None:
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise UsageError(f"{name} must be a function, not {shorten(function)}")
        if _code_flags(function) & _ASYNC:
            raise UsageError(f"{name} must not be async; call asyncio.run in a plain function")


def check_plain_functions(**functions: object) -> None:
    """Check functions whose result nothing iterates over, so that a generator would never run."""
    check_functions(**functions)
    for name, function in functions.items():
        if _code_flags(function) & _GENERATOR:
            raise UsageError(f"{name} must not yield; use return")


def _code_flags(function: Any) -> int:
    while isinstance(function, partial):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code.co_flags if isinstance(code, CodeType) else 0
