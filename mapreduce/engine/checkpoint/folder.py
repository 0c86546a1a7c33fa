"""A checkpoint's files.

    CHECKPOINT/job-ID/KEY-NAME    an entry, in one block
    CHECKPOINT/job-ID/NAME        a file of blocks that an entry names

Nothing is changed once written, and everything has checksums, so there are no locks and no order
of writes to keep. A job works on its own links or copies in scratch, and deletes only in its own
folder. So whatever another job, a power cut or the user does here can only cost time.
"""

import os
import pickle
import re
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from mapreduce.engine.checkpoint.entries import Entry
from mapreduce.errors import Error
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.blocks import BlockFile, check_blocks, read_blocks
from mapreduce.storage import LOCAL, locked_dirs, store_of
from mapreduce.storage.copying import share
from mapreduce.storage.local import attempting
from mapreduce.storage.store import is_url
lazy from mapreduce.storage.remote import RemoteStore

_SHORT_SECONDS = 15
_QUICK_TO_SYNC = 4 * MIB
_JOB = re.compile(r"job-[0-9a-f]{32}")


class Stored(NamedTuple):
    """An entry, and the folder that it was found in."""

    folder: str
    entry: Entry


class Catalogue:
    """The entries that any job had in a checkpoint when this one began."""

    def __init__(self, place: str, own: str) -> None:
        self._by_key: dict[str, dict[str, list[str]]] = {}  # each entry's folders
        folders = [f"{place}/{name}" for name in _names(place) if _JOB.fullmatch(name)]
        for folder in sorted(folders, key=lambda folder: folder != own):
            for name in _names(folder):
                key, _, rest = name.partition("-")
                if rest:
                    self._by_key.setdefault(key, {}).setdefault(name, []).append(folder)

    def has(self, key: str) -> bool:
        return key in self._by_key

    def find(self, key: str) -> list[Stored]:
        """Return the entries that are whole, those that stand for the most first."""
        found = []
        for name, folders in self._by_key.get(key, {}).items():
            for folder in folders:
                with suppress(Error):
                    found.append(Stored(folder, read_entry(f"{folder}/{name}")))
                    break
        return sorted(found, key=lambda one: (-one.entry.size, one.entry.name))


class JobFolder(NamedTuple):
    """The files of one job, from one run to the next."""

    path: str

    def save(self, entry: Entry, scratch: str, present: Collection[str] = ()) -> None:
        """Store an entry, and those of its files that are not `present` yet."""
        if not is_url(self.path):
            with attempting("create the folder", self.path):
                os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
                os.makedirs(self.path, 0o700, exist_ok=True)
        for name, size in entry.files.items():
            if name not in present:
                share(f"{scratch}/{name}", f"{self.path}/{name}", size)
        with BlockFile(scratch, compress=False) as file:
            file.append(pickle.dumps(tuple(entry)))
        share(file.path, f"{self.path}/{entry.name}", file.size)
        locked_dirs.discard(file.path)

    def restore(self, stored: Stored, scratch: str, present: Collection[str]) -> bool:
        """Bring the files that scratch lacks there, and say whether all are whole."""
        for name, size in stored.entry.files.items():
            if name not in present and not _fetch(
                f"{stored.folder}/{name}", f"{scratch}/{name}", size
            ):
                return False
        if stored.folder != self.path:  # the other job may not need it for as long
            self.save(stored.entry, scratch)
        return True

    def start_sync(
        self, names: Iterable[str], elapsed: float, replaced: Collection[str] = ()
    ) -> threading.Thread:
        """While the work goes on, make files outlast a power cut, then delete those `replaced`."""

        def run(paths: list[str]) -> None:
            if not is_url(self.path) and _is_worth_syncing(paths, elapsed):
                self._sync(paths)
            self._delete(replaced)

        paths = [f"{self.path}/{name}" for name in names]
        (thread := threading.Thread(target=run, args=[paths], daemon=True)).start()
        return thread

    def _sync(self, paths: list[str]) -> None:
        place = os.path.dirname(self.path)
        for path in [*paths, self.path, place, os.path.dirname(place)]:
            with suppress(Error):  # if it is lost, it is recomputed
                LOCAL.sync(path)

    def names(self) -> set[str]:
        return set(_names(self.path))

    def keep_only(self, names: Collection[str]) -> None:
        self._delete([name for name in self.names() if name not in names])

    def _delete(self, unwanted: Collection[str]) -> None:
        if is_url(self.path):
            with suppress(Error):  # the next run tries again
                RemoteStore().delete_files(self.path, list(unwanted))
        else:
            for name in unwanted:
                locked_dirs.discard(f"{self.path}/{name}")


def _is_worth_syncing(paths: list[str], elapsed: float) -> bool:
    """A job of a few seconds would wait for the disk nearly as long as it takes to run again."""
    with suppress(Error):
        return elapsed >= _SHORT_SECONDS or sum(map(LOCAL.size, paths)) <= _QUICK_TO_SYNC
    return True


def _fetch(source: str, target: str, size: int) -> bool:
    try:
        share(source, target, size)
        check_blocks(target, size)
    except Error:
        locked_dirs.discard(target)  # or the next entry that names it would take it for checked
        return False
    return True


def read_entry(path: str) -> Entry:
    name, size = os.path.basename(path), store_of(path).size(path)
    blocks = list(read_blocks(path, 0, size, size))
    if len(blocks) != 1 or (entry := Entry(*pickle.loads(blocks[0]))).name != name:
        raise Error(f"{name} is damaged")
    return entry


def _names(folder: str) -> list[str]:
    with suppress(Error):
        return store_of(folder).names(folder)
    return []
