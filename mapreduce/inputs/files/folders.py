"""Which of the files below an input are data, and what the names of their folders say."""

import re
from collections.abc import Collection
from functools import cache
lazy from urllib.parse import unquote

from mapreduce.errors import Error
from mapreduce.storage.store import Partition

# These keep deleted, replaced or unfinished rows beside the current ones.
TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
_BOOKKEEPING = (
    r"_temporary|_logs|_metadata|_common_metadata|_impala_insert_staging|__MACOSX|__magic.*"
    r"|_(committed|started)_(vacuum)?-?\d*|_SUCCESS\..*|.*_\$folder\$"
)
_DESCRIPTION = (
    r"(?i)(readme|licen[cs]e|copying|notice|citation|changelog)(\.txt)?"
    r"|dataset_(infos?|dict)\.json"
)
_NOT_TABLES = {"crc", "md", "rst", "cff", "html", "pdf", "png", "jpg", "py", "ipynb", "yaml", "yml"}
_NULL = "__HIVE_DEFAULT_PARTITION__"


class Rules:
    """Tells data from other files below one input. What `pattern` names outright is always data."""

    def __init__(self, pattern: str, has_fields: bool) -> None:
        self._has_fields, self._named = has_fields, set(pattern.split("/"))
        self._extensions = (_NOT_TABLES if has_fields else {"crc"}) - {pattern.rpartition(".")[2]}

    def is_data_folder(self, name: str) -> bool:
        is_suspect = name[:1] == "_" or name[-1:] == "$"
        return not (is_suspect and re.fullmatch(_BOOKKEEPING, name)) or name in self._named

    def is_data(self, name: str) -> bool:
        _, dot, extension = name.rpartition(".")
        if dot and extension.lower() in self._extensions:
            return name in self._named
        if self._has_fields and _description().fullmatch(name):
            return name in self._named
        return self.is_data_folder(name)

    def refuse_tables(self, names: Collection[str], place: str) -> None:
        """Refuse a folder of `place` that has, or lies in, a table's log among `names`."""
        for log in sorted((TABLE_LOGS.keys() & names) - self._named):
            raise versioned_table(place, f"{TABLE_LOGS[log]} (it has {log})")

    def partition(self, folders: list[str]) -> Partition:
        if not self._has_fields:
            return ()
        pairs = (folder.partition("=") for folder in folders)
        return tuple(
            (unquote(name), None if value == _NULL else unquote(value))
            for name, mark, value in pairs
            if name and mark
        )


@cache
def _description() -> re.Pattern[str]:
    return re.compile(_DESCRIPTION)


def versioned_table(place: str, kind: str) -> Error:
    return Error(
        f"{place} holds {kind}, whose files have deleted and replaced rows too; "
        "export it with its own library, or name each of its current files"
    )
