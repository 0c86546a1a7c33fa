"""The errors that the engine raises. Each message gives the cause, the place and the remedy."""

import importlib
import operator
import os
import re
import reprlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from types import CodeType, ModuleType
from typing import Any, NoReturn
lazy import logging

# With the marks that reorder text, and surrogates, which cannot be printed.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
# The flags of a function's code, as in `inspect`, which is slow to import.
_GENERATOR, _ASYNC = 0x20, 0x80 | 0x200


class Error(Exception):
    """The base of every error that the engine raises."""


class UsageError(Error, ValueError):
    """The job was asked for wrongly, so it never started."""


class UserCodeError(Error):
    """The user's own function raised; the message holds its traceback."""


class RecordError(Error):
    """One record is at fault. Whoever knows where it came from adds the place."""


class TooLarge(RecordError):
    """A word, line or record does not fit the memory budget."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


class BadWord(RecordError):
    """A word cannot be counted. Words are checked once combined, when their place is gone."""


class OutputClosed(Error):
    """Whoever read the output has stopped, as `head` does."""


class Explaining:
    """A context in which an exception that it `catches` becomes the `Error` that `explain` raises.

    A generator that did so would leave a cycle through its callers' frames,
    and the scratch folders that they hold would stay until the next collection.
    """

    catches: type[Exception] = Exception

    def explain(self, error: Any) -> NoReturn:
        raise NotImplementedError

    def __enter__(self) -> Any:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, self.catches) and not isinstance(error, Error):
            self.explain(error)


def shorten(value: object) -> str:
    """Return a `repr` of `value` that fits a line of a message."""
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 120
    brief.maxlevel = 3
    return brief.repr(value)[:300]


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> Error:
    return Error(f"this needs {module}; in the checkout, run: pip install -e '.[{extra}]'")


def warn(message: str) -> None:
    """Report something that does not fail the job: on stderr, unless logging is set up."""
    logging.getLogger("mapreduce").warning("mr: %s", printable(message))


def printable(text: str) -> str:
    """Return `text` with control characters escaped, all but tabs and line feeds."""
    return re.sub(_CONTROLS, lambda control: ascii(control[0])[1:-1], text)


def one_line(text: str) -> str:
    """Return `text` with all control characters escaped, for a cell of a table."""
    return printable(text).replace("\t", "\\t").replace("\n", "\\n")


def check_whole(name: str, value: Any, least: int, most: int | None = None) -> int:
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
