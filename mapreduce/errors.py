"""The errors that the engine raises. Each message gives the cause, the place and the remedy."""

import importlib
import reprlib
from types import ModuleType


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

    def __init__(self, word: bytes, reason: str) -> None:
        super().__init__(word, reason)
        self.word, self.reason = word, reason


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
    return Error(f"this needs {module}; in the mapreduce checkout, run: pip install '.[{extra}]'")
