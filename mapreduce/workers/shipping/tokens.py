"""Lets a record name the user's classes and functions by a short token, in every process.

A copy in each record would be large, and would not be the very class that the driver has.
"""

import weakref
from collections.abc import Iterable
from itertools import count
from typing import Any

from xxhash import xxh3_64_hexdigest

_tokens: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_definitions: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_sentinel_tokens: dict[Any, str] = {}  # a sentinel takes no weak reference
_sentinels: dict[str, Any] = {}


def token_of(definition: object, token: str | None = None) -> str:
    """Return the token of a class, function or sentinel, which is `token` if it has none yet."""
    is_sentinel = type(definition) is sentinel
    tokens, known = (_sentinel_tokens, _sentinels) if is_sentinel else (_tokens, _definitions)
    token = tokens.setdefault(definition, token or tokens.get(definition) or _new_token(definition))
    known[token] = definition
    return token


def _new_token(definition: Any) -> str:
    """The next run of a program gives the same tokens, so it can read a checkpoint's records."""
    name = f"{definition.__module__}.{getattr(definition, '__qualname__', definition.__name__)}"
    tokens = (xxh3_64_hexdigest(ascii(name).encode(), number) for number in count())
    return next(one for one in tokens if one not in _definitions and one not in _sentinels)


def definition_of(token: str) -> Any:
    return _sentinels[token] if token in _sentinels else _definitions[token]


class TokenTable:
    """The definitions that every worker of a job has. Only the driver's table grows by itself."""

    def __init__(self, may_grow: bool, definitions: Iterable[object] = ()) -> None:
        self.may_grow = may_grow
        self.tokens = {definition: token_of(definition) for definition in definitions}
        self.libraries: set[object] = set()  # classes that were found to need no token
        self.used: set[str] = set()  # by the records written so far

    def add(self, definition: object, token: str | None = None) -> None:
        self.tokens[definition] = token_of(definition, token)
