"""Turns an exception met while running the user's functions into an error that says where."""

import os
from typing import NoReturn

from mapreduce.budget import explain_too_large
from mapreduce.errors import Error, RecordError, TooLarge, UserCodeError, shorten

_PACKAGE = os.path.dirname(__file__) + os.sep
_CALLS = (
    "the calls are mapper(record), reducer(key, values), combiner(values), "
    "compute(vertex, messages) and setup()"
)


class Terminated(BaseException):
    """Unwinds a job that a signal has asked to end."""


def blame_record(error: BaseException, place: str, record: object) -> NoReturn:
    blame(error, f"{place}\nrecord: {shorten(record)}")


def blame_key(error: BaseException, key: object) -> NoReturn:
    blame(error, f"key {shorten(key)}")


def blame(error: BaseException, place: str) -> NoReturn:
    """Raise `error` as the engine's own, with its place, unless it already is one or a signal."""
    if isinstance(error, RecordError):
        cause = explain_too_large(error.size) if isinstance(error, TooLarge) else str(error)
        raise Error(f"{cause}\nat {place}") from None
    if isinstance(error, Error | KeyboardInterrupt | Terminated):
        raise error
    raise UserCodeError(f"your code failed at {place}\n{_explained(error)}") from error


def _explained(error: BaseException) -> str:
    """Return the user's traceback, with the remedy if it is one of the usual slips."""
    text = users_traceback(error)
    if isinstance(error, TypeError):
        if text.startswith("TypeError") and "positional argument" in text:  # it has no frames
            return f"{text}\n{_CALLS}"
        if "kernels.groups.Values" in text:
            return f"{text}\nvalues is a one-pass stream; list(values) makes a list of it"
    return text


def users_traceback(error: BaseException) -> str:
    """Return the traceback of `error` without the engine's frames."""
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_PACKAGE, "mapreduce/kernels/", "<frozen "))
    ]
    return "".join(report.format()).rstrip()
