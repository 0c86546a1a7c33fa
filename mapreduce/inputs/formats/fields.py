"""Fields of nested records, named by paths such as `user.name`."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from mapreduce.errors import RecordError, shorten

DEEPEST = 200  # of the lists that a path or word count goes through; each takes stack
_NAMED_FIELDS = 30


class NoSuchField(Exception):
    def __init__(self, field: str, names: Collection[str]) -> None:
        listed = ", ".join(map(shorten, islice(names, _NAMED_FIELDS))) or "none"
        if len(names) > _NAMED_FIELDS:
            listed += f" and {len(names) - _NAMED_FIELDS} more"
        super().__init__(f"there is no field {field!r}; the fields are: {listed}")


class TooDeep(RecordError):
    def __str__(self) -> str:
        return f"a value nests deeper than the limit of {DEEPEST} levels"


def first_step(field: str, names: Collection[str]) -> tuple[str, str | None]:
    """Split a dotted field into one of `names` and the rest. A name may have dots itself."""
    name = field
    while name not in names:
        name, dot, _ = name.rpartition(".")
        if not dot:
            raise NoSuchField(field, names)
    return name, None if name == field else field[len(name) + 1 :]


def field_of(record: Any, field: str, depth: int = 0) -> Any:
    """Return a record's field. All that lies inside a null is null."""
    name, rest = first_step(field, record if isinstance(record, dict) else ())
    return record[name] if rest is None else _inside(record[name], rest, depth)


def _inside(value: Any, field: str, depth: int) -> Any:
    """In a list, an item that lacks the field gives None, unless they all lack it."""
    if not isinstance(value, list):
        return None if value is None else field_of(value, field, depth)
    if depth == DEEPEST:
        raise TooDeep
    found, lacking, last = [], 0, None
    for item in value:
        try:
            found.append(_inside(item, field, depth + 1))
        except NoSuchField as error:
            found.append(None)
            lacking, last = lacking + 1, error.with_traceback(None)
    if last is not None and lacking + value.count(None) == len(value):
        raise last
    return found
