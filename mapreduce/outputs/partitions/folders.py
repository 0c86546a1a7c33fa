"""The names of partitions' folders, as Hive writes them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, time
from enum import Enum
from numbers import Number
from typing import Any
lazy from uuid import UUID

from mapreduce.errors import RecordError, shorten

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255  # bytes
# Hive's set, with what Windows forbids and the $ of Hadoop's folder markers.
_UNSAFE = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^<>|$]|[ .]\Z""")
_FOLDED = re.compile(r"(%..)|[A-Z\x80-\U0010ffff]")


class Folders:
    """Names the folders of one task's records, and notes the type of each field."""

    def __init__(self, fields: Sequence[str]) -> None:
        self.types: dict[str, str] = {}
        self._fields = fields
        # Readers pass over a folder that starts with a dot or an underscore.
        self._names = [_escaped(name, hides_first=name.startswith((".", "_"))) for name in fields]

    def text_of(self, index: int, value: Any) -> str | None:
        """Return the text of a value of the field at `index`."""
        if isinstance(value, Enum):
            value = value.value
        elif getattr(value, "ndim", None) == 0:  # one of NumPy's scalars
            value = str(value) if value.dtype.kind == "M" else value.item()
        if value is None:
            return None
        field = self._fields[index]
        if not isinstance(value, (str, Number, date, time)) and not isinstance(value, UUID):
            raise RecordError(
                f"in the field {field!r}: {shorten(value)} cannot name a folder; make it a str"
            )
        kind = "str" if isinstance(value, str) else type(value).__name__
        if (usual := self.types.setdefault(field, kind)) != kind:
            raise RecordError(explain_types(field, usual, kind))
        return str(value).lower() if isinstance(value, bool) else str(value)

    def folder_of(self, texts: Sequence[str | None]) -> str:
        """Return the path within the output, which ends in a slash."""
        return "".join(map(self._level, self._fields, self._names, texts, strict=True))

    def _level(self, field: str, name: str, text: str | None) -> str:
        if text is None:
            return f"{name}={_NULL}/"
        # DuckDB reads a plain NULL as a null too.
        level = f"{name}={_escaped(text, hides_first=text.upper() in (_NULL, 'NULL'))}"
        try:
            if len(level.encode()) <= _LONGEST_NAME:
                return f"{level}/"
            fault = f"is too long for a folder's name of {_LONGEST_NAME} bytes; shorten or hash it"
        except UnicodeEncodeError:
            fault = "is not valid Unicode, so it cannot name a folder"
        raise RecordError(f"in the field {field!r}: {shorten(text)} {fault}")


def explain_types(field: str, one: str, other: str) -> str:
    return (
        f"the field {field!r} holds both {one} and {other}, which the names of folders "
        "cannot tell apart; convert its values to one type"
    )


def distinct_anywhere(folders: Collection[str]) -> dict[str, str]:
    """Map each folder to a name that stays its own on a disk that ignores case or normalises."""
    alike = defaultdict[str, set[str]](set)
    for folder in folders:
        for level in folder.split("/"):
            alike[unicodedata.normalize("NFD", level).casefold()].add(level)
    renamed = {
        one: _unfolded(one) for levels in alike.values() if len(levels) > 1 for one in levels
    }
    return {
        folder: "/".join(renamed.get(level, level) for level in folder.split("/"))
        for folder in folders
    }


def _unfolded(level: str) -> str:
    name, _, value = level.partition("=")
    return f"{name}={_FOLDED.sub(lambda found: found[1] or _percent(found[0]), value)}"


def _escaped(text: str, hides_first: bool) -> str:
    if hides_first:
        return _percent(text[0]) + _escaped(text[1:], hides_first=False)
    return _UNSAFE.sub(lambda found: _percent(found[0]), text)


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())
