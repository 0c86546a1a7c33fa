"""The files of a source, found before work starts and kept small."""

import os
import pickle
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, repeat

from mapreduce.errors import Error
from mapreduce.inputs.files.folders import TABLE_LOGS, Rules, versioned_table
from mapreduce.inputs.skips import Skips
from mapreduce.resources.budget import Budget
from mapreduce.storage import store_of
from mapreduce.storage.compression import archive_kind
from mapreduce.storage.store import InputFile, Partition, is_hidden, is_url, shown
lazy from mapreduce.inputs.files import archives

_MOST_UNPACKED = (
    1 << 14
)  # files that are held as objects; a million of those would fill a small budget


class Listing:
    """The files that some patterns match, in order, compressed in memory when they are many.

    An archive stands for its members; those of a compressed tar come only from `unpacked`.
    """

    def __init__(self, patterns: Iterable[str], has_fields: bool = False) -> None:
        self.patterns, self.skips = list(patterns), Skips()
        self.has_tars = False  # whose members are known only once they are unpacked
        self._has_fields = has_fields
        self._packed: list[bytes] = []
        self._recent: list[InputFile] = []
        for pattern in self.patterns:
            for file in self._at_least_one(self._find(pattern), shown(pattern)):
                self._recent.append(file)
                if len(self._recent) == _MOST_UNPACKED:
                    self._pack()

    def _pack(self) -> None:
        for start in range(0, _MOST_UNPACKED, 1024):
            files = list(map(tuple, self._recent[start : start + 1024]))
            self._packed.append(zlib.compress(pickle.dumps(files), 1))
        self._recent = []

    def __iter__(self) -> Iterator[InputFile]:
        for packed in self._packed:
            yield from map(tuple.__new__, repeat(InputFile), pickle.loads(zlib.decompress(packed)))
        yield from self._recent

    def unpacked(self, budget: Budget) -> Iterator[InputFile]:
        """Yield the members of compressed tars too. Each must be read before the next file."""
        return self._with_tars_unpacked(budget) if self.has_tars else iter(self)

    def _with_tars_unpacked(self, budget: Budget) -> Iterator[InputFile]:
        for file in self:
            if archive_kind(file.name):
                entries = archives.passing_entries(file, budget)
                yield from self._at_least_one(self._members(file, entries), f"{file.name}/*")
            else:
                yield file

    def _at_least_one(self, files: Iterator[InputFile], pattern: str) -> Iterator[InputFile]:
        before = self.skips.passed_over["skipped_files"]
        if (first := next(files, None)) is None:
            others = self.skips.passed_over["skipped_files"] - before
            but = f", except {others} that are not data; name those to read them" if others else ""
            raise Error(f"no file matches {pattern}{but}")
        return chain([first], files)

    def _find(self, pattern: str) -> Iterator[InputFile]:
        for file in self._data_below(pattern):
            if (kind := archive_kind(file.name)) and archives.can_list(file, kind):
                yield from self._members(file, archives.entries_of(file, kind))
            else:
                self.has_tars |= kind is not None
                yield file

    def _data_below(self, pattern: str) -> Iterator[InputFile]:
        files = store_of(pattern).find(pattern)
        if (first := next(files, None)) is None:
            return
        rules, depth = Rules(pattern, self._has_fields), _depth(pattern, first.name)
        if pattern == "-" or depth > first.name.count("/"):  # a file that is named is read
            yield from chain([first], files)
            return
        _refuse_remote_table(rules, first, depth)
        last, partition, is_metadata = None, None, False
        for file in chain([first], files):
            folder, _, name = file.name.rpartition("/")
            if folder != last:
                _refuse_local_tables(rules, file, depth)
                last, partition = folder, _partition(rules, file.name.split("/")[depth:-1], file)
                is_metadata = folder.rpartition("/")[2] == "metadata"
            if is_metadata:
                _refuse_iceberg(name, folder)
            if partition is None or not rules.is_data(name):
                self.skips.pass_over(file.name)
            else:
                yield file._replace(partition=partition) if partition else file

    def _members(
        self, archive: InputFile, entries: Iterator[archives.Entry]
    ) -> Iterator[InputFile]:
        rules = Rules("", self._has_fields)
        for path, file, is_regular, refusal in entries:
            *folders, name = path.split("/")
            partition = _partition(rules, folders, archive)
            if any(map(is_hidden, [*folders, name])):
                continue
            if partition is None or not is_regular or not rules.is_data(name):
                self.skips.pass_over(file.name)
            elif refusal:
                raise Error(f"{file.name} {refusal}")
            elif archive_kind(name):
                raise Error(f"{file.name} is an archive in an archive; unpack the outer one first")
            else:
                yield file._replace(partition=archive.partition + partition)


def _depth(pattern: str, name: str) -> int:
    """Return how many of the first parts of a file's `name` its pattern names outright."""
    pattern = shown(pattern) if name.startswith("~") else os.path.expanduser(shown(pattern))
    named, parts = pattern.split("/"), name.split("/")
    if is_url(name):
        named[0] = parts[0]  # a protocol may have several names
    return _shared(named, parts)


def _shared(first: list[str], second: list[str]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _partition(rules: Rules, folders: list[str], file: InputFile) -> Partition | None:
    """Return the fields that nested `folders` give, or None if they hold no data."""
    for at, folder in enumerate(folders):
        if folder in TABLE_LOGS:
            rules.refuse_tables(folders[at:], file.name.partition(f"/{folder}/")[0])
    return rules.partition(folders) if all(map(rules.is_data_folder, folders)) else None


def _refuse_iceberg(name: str, folder: str) -> None:
    if name.endswith(".metadata.json") and name.lstrip("v")[:1].isdigit():
        raise versioned_table(os.path.dirname(folder) or ".", "an Iceberg table")


def _refuse_local_tables(rules: Rules, file: InputFile, depth: int) -> None:
    """Look for a log beside each of a file's folders, since a glob may not match it."""
    if not is_url(file.path):
        parts = file.name.split("/")
        for end in range(depth, len(parts)):
            folder = "/".join([*parts[:end], ""])
            logs = [log for log in TABLE_LOGS if os.path.isdir(folder + log)]
            rules.refuse_tables(logs, folder or ".")


def _refuse_remote_table(rules: Rules, file: InputFile, depth: int) -> None:
    """Each look is a request, so only the input's own folder gets one."""
    if is_url(file.path) and file.path.count("/") == file.name.count("/"):
        folder, names = "/".join(file.path.split("/")[:depth]), []
        with suppress(Error):  # the right to read files is not the right to list them
            names = store_of(folder).names(folder)
        rules.refuse_tables(names, shown(folder))
