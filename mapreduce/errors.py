"""The errors that the engine raises. Each message gives the cause, the place and the remedy."""

import importlib
import re
import reprlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, NoReturn
lazy import logging
lazy import pickle

# With the marks that reorder text, and surrogates, which cannot be printed.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


class Error(Exception):
    """The base of every error that the engine raises. Catch it to handle any failed job.

    Args:
        message: The cause, the place and the remedy, which `str(error)` gives back.

    >>> import mapreduce as mr
    >>> try:
    ...     mr.wordcount("missing.txt")
    ... except mr.Error as error:
    ...     print("missing.txt" in str(error))
    True
    """


class UsageError(Error, ValueError):
    """An argument is wrong, so the job never started. It is a `ValueError` too.

    Args:
        message: Which argument is wrong, and what it must be.

    >>> import mapreduce as mr
    >>> try:
    ...     mr.run(mr.items([1, 2]), mapper="upper")
    ... except mr.UsageError as error:
    ...     print(error)
    mapper must be a function, not 'upper'
    """


class UserCodeError(Error):
    """One of your own functions, such as a mapper or a reducer, raised an exception.

    Args:
        message: The record or key at which it failed, and then its traceback.

    Attributes:
        path: The file of the record at which a mapper failed, or None.
        line: That record's line, from 1, or its number where there are no lines.
        record: That whole record, or its `repr` if it cannot be pickled.
        key: The key at which a reducer, a combiner or `compute` failed, or None.

    >>> import mapreduce as mr
    >>> try:
    ...     mr.run(mr.items([1, 0]), lambda number: [1 / number])
    ... except mr.UserCodeError as error:
    ...     print(error.line, error.record)
    2 0
    """

    path: str | None = None
    line: int | None = None
    _record: Any = None
    _key: Any = None

    @property
    def record(self) -> Any:
        """The whole record at which a mapper failed, or None."""
        self._record = _opened(self._record)
        return self._record

    @property
    def key(self) -> Any:
        """The key at which a reducer, a combiner or `compute` failed, or None."""
        self._key = _opened(self._key)
        return self._key


class Pickled(NamedTuple):
    """One of the user's objects, in a form that any process can receive."""

    data: bytes | None
    text: str  # stands in for an object that cannot be pickled or loaded


def pickled(value: object, dumps: Callable[[object], bytes]) -> Pickled:
    if isinstance(value, Pickled):
        return value
    try:
        return Pickled(dumps(value), shorten(value))
    except Exception:
        return Pickled(None, whole_repr(value))


def _opened(value: object) -> object:
    if not isinstance(value, Pickled):
        return value
    try:
        return value.text if value.data is None else pickle.loads(value.data)
    except Exception:
        return value.text


def user_code_error(
    message: str,
    path: str | None = None,
    line: int | None = None,
    record: object = None,
    key: object = None,
) -> UserCodeError:
    error = UserCodeError(message)
    error.path, error.line, error._record, error._key = path, line, record, key
    return error


def pickle_subject(error: UserCodeError, dumps: Callable[[object], bytes]) -> None:
    """Make the error's record or key fit to leave a worker."""
    error._record, error._key = pickled(error._record, dumps), pickled(error._key, dumps)


def remade(error: Error, *arguments: object) -> Error:
    """Return an error like this one, with other arguments and no traceback."""
    if isinstance(error, UserCodeError):
        message = " ".join(map(str, arguments))
        return user_code_error(message, error.path, error.line, error._record, error._key)
    return type(error)(*arguments)


class RecordError(Error):
    """One record is at fault. The caller that knows its place adds that, with `raise_at`."""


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
    """A base for context managers that turn a library's exceptions into an `Error`.

    A subclass names them in `catches`, and raises the `Error` in `explain`. `@contextmanager`
    would leave a reference cycle through the callers' frames, and the scratch folders that
    those hold would stay until the next garbage collection.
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


def whole_repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return object.__repr__(value)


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
