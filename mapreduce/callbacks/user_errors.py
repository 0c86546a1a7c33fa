"""Turns an exception met while running the user's functions into an error that says where."""

import os
import re
from typing import Any, NoReturn
lazy import traceback

from mapreduce.errors import Error, RecordError, TooLarge, UserCodeError, shorten, user_code_error
from mapreduce.resources.budget import explain_too_large

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Remedies for common mistakes, by a pattern of the traceback. A traceback that starts with the
# error has none of the user's frames: the engine's call of their function failed.
_REMEDIES = {
    r"\ATypeError: .*(positional|one|\d) argument": (
        "the calls are mapper(record), reducer(key, values), combiner(values), "
        "sort_values(value), compute(vertex, messages) and setup()"
    ),
    r"\ATypeError: .*(operand|between).*'NoneType'": (
        "a null or an empty cell is None; leave out those rows, or give them a value"
    ),
    r"\ATypeError: .*'pyarrow\.lib\.\w+Scalar'": "an Arrow scalar's .as_py() is its Python value",
    r"\ATypeError: .*'pyarrow\.lib\.\w+Array'": (
        "an array stands for many values only if the key is an array too; "
        "for one key, yield the batch's own total, such as pyarrow.compute.sum(array).as_py()"
    ),
    r"\ATypeError: unsupported operand type\(s\) for \+: (?!.*'(NoneType|pyarrow))": (
        "sum adds numbers; convert the values, or write a combiner that merges them"
    ),
    r"TypeError: .*kernels\.calls\.groups\.Values": (
        "values is a one-pass stream; list(values) makes a list of it"
    ),
    r"\nTypeError: string indices must be integers": (
        "if that is the record: a bare path gives lines, and mr.csv and mr.jsonl give dicts"
    ),
}


class Terminated(BaseException):
    """Unwinds a job that a signal has asked to end."""


def raise_at_key(error: BaseException, key: object) -> NoReturn:
    raise_at(error, f"key {shorten(key)}", key=key)


def raise_at(error: BaseException, place: str, remedy: str = "", **subject: Any) -> NoReturn:
    """Raise `error` as the engine's own, with its place, unless it already is one or a signal.

    `subject` has the attributes for a `UserCodeError`.
    """
    if isinstance(error, RecordError):
        cause = explain_too_large(error.size) if isinstance(error, TooLarge) else str(error)
        raise Error(f"{cause}\nat {place}") from None
    if isinstance(error, Error | KeyboardInterrupt | Terminated):
        raise error
    raise failure_at(place, explained(error), remedy, **subject) from error


def failure_at(place: str, cause: str, remedy: str, **subject: Any) -> UserCodeError:
    lines = filter(None, [f"your code failed at {place}", remedy, cause])
    return user_code_error("\n".join(lines), **subject)


def is_skippable(error: BaseException) -> bool:
    """Say whether `skip_errors` covers what a mapper raised."""
    return isinstance(error, Exception) and not isinstance(error, Error | MemoryError)


def last_line(error: BaseException) -> str:
    """Return the type and the message of `error`, as a traceback ends."""
    return "".join(traceback.format_exception_only(error)).strip()


def explained(error: BaseException) -> str:
    """Return the user's traceback, with the remedy if it is one of the common mistakes."""
    text = users_traceback(error)
    remedies = (remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, text))
    return "\n".join([text, *remedies])


def users_traceback(error: BaseException) -> str:
    """Return the traceback of `error` without the engine's frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_PACKAGE, "mapreduce/kernels/", "<frozen "))
    ]
    return "".join(report.format()).rstrip()
