"""Lets a record name the user's classes and functions by a short token, in every process.

A copy in each record would be large, and would not be the very class that the driver has.
"""

import weakref
from collections.abc import Iterable
from typing import Any

from mapreduce.storage.store import new_name

_tokens: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_definitions: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_sentinel_tokens: dict[Any, str] = {}  # a sentinel takes no weak reference
_sentinels: dict[str, Any] = {}


def token_of(definition: object, token: str | None = None) -> str:
    """Return the token of a class, function or sentinel, which is `token` if it has none yet."""
    is_sentinel = type(definition) is sentinel
    tokens, known = (_sentinel_tokens, _sentinels) if is_sentinel else (_tokens, _definitions)
    token = tokens.setdefault(definition, token or new_name())
    known[token] = definition
    return token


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
