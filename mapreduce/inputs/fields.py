"""Fields of nested records, named by paths such as `user.name`."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from mapreduce.errors import shorten

_NAMED_FIELDS = 30


class NoSuchField(Exception):
    def __init__(self, field: str, names: Collection[str]) -> None:
        listed = ", ".join(map(shorten, islice(names, _NAMED_FIELDS))) or "none"
        if len(names) > _NAMED_FIELDS:
            listed += f" and {len(names) - _NAMED_FIELDS} more"
        super().__init__(f"there is no field {field!r}; the fields are: {listed}")


def first_step(field: str, names: Collection[str]) -> tuple[str, str | None]:
    """Split a dotted field into one of `names` and the rest. A name may have dots itself."""
    name = field
    while name not in names:
        name, dot, _ = name.rpartition(".")
        if not dot:
            raise NoSuchField(field, names)
    return name, None if name == field else field[len(name) + 1 :]


def field_of(record: Any, field: str) -> Any:
    """Return a record's field. All that lies inside a null is null."""
    name, rest = first_step(field, record if isinstance(record, dict) else ())
    value = record[name]
    return value if rest is None or value is None else field_of(value, rest)
