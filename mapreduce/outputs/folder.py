"""A local folder of parts, and how it takes the place of an earlier one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from mapreduce.errors import Error
from mapreduce.outputs.copies import Copy, RunCopies
from mapreduce.outputs.earlier import PARTITION, SUCCESS, check_replaceable
from mapreduce.outputs.parts import Part, folders_of
from mapreduce.outputs.syncing import sync_all
from mapreduce.outputs.targets import LocalTarget, sync_after_commit
from mapreduce.storage import LOCAL, journal, locked_dirs


class FolderTarget(LocalTarget):
    """A new folder is renamed in whole. One that exists may be a mount, so the draft is in it."""

    has_parts = True
    locked_dir: locked_dirs.LockedDir

    def __init__(self, name: str, overwrite: bool) -> None:
        super().__init__(name)
        self._overwrite, self._exists = overwrite, os.path.lexists(self._path)
        # This comes before the check, as it undoes a commit in which a job was killed.
        self._start_draft(self._path if self._exists else os.path.dirname(self._path))
        try:
            if self._exists:
                self._check()
        except BaseException:
            self.close()
            raise
        with self._opening(name):
            LOCAL.make_folder(self._draft)

    def _check(self) -> None:
        check_replaceable(self.name, _files_in(self._path), self._overwrite)

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        folders = [f"{self._draft}/{name}" for name in folders_of(part.name for part in parts)]
        for folder in folders:
            LOCAL.make_folder(folder)
        run_copies([Copy(part, f"{self._draft}/{part.name}", 0, self.name) for part in parts])
        Copy(Part(SUCCESS, []), f"{self._draft}/{SUCCESS}", 0, self.name).run()
        sync_all(LOCAL.sync, [*folders, self._draft])

    def publish(self) -> None:
        if not self._exists and not os.path.lexists(self._path):
            return super().publish()
        self._check()
        names = LOCAL.names(self._path)
        old = [name for name in names if not locked_dirs.is_locked_dir(name)]
        drafts = {f"{self._path}/{name}" for name in filter(locked_dirs.is_locked_dir, names)}
        if any(map(journal.unfinished, drafts)):
            raise Error(f"another job is part-way through replacing {self.name}; run this again")
        # An exchange would take the folder away from other jobs, or from the user's shell.
        is_in_use = drafts - {self.locked_dir.path} or _holds_current_folder(self._path)
        if not old or is_in_use or not self._exchange():
            self._move_in(old)

    def _exchange(self) -> bool:
        """Swap the whole folder for the draft, if its mount and its parent allow that."""
        try:
            beside = locked_dirs.LockedDir(os.path.dirname(self._path))
        except Error:
            return False
        draft = f"{beside.path}/parts"
        try:
            LOCAL.rename(self._draft, draft)
            LOCAL.exchange(draft, self._path)
        except Error:
            if LOCAL.exists(draft):
                LOCAL.rename(draft, self._draft)
            return False
        else:
            sync_after_commit(os.path.dirname(self._path))
            return True
        finally:
            beside.release()

    def _move_in(self, old: list[str]) -> None:
        """The old `_SUCCESS` leaves first and the new one comes last, so none marks a mixture."""
        LOCAL.make_folder(aside := f"{self._draft}/.old")
        new = sorted(set(LOCAL.names(self._draft)) - {".old", SUCCESS})
        old = sorted(old, key=lambda name: name != SUCCESS)
        leaving = [(f"{self._path}/{name}", f"{aside}/{name}") for name in old]
        coming = [(f"{self._draft}/{name}", f"{self._path}/{name}") for name in [*new, SUCCESS]]
        journal.rename_all(self.locked_dir.path, leaving + coming)
        sync_after_commit(self._path)


def _files_in(folder: str, prefix: str = "") -> Iterator[str]:
    """Yield files' relative names. A folder that is no partition is named, and not entered."""
    for name in LOCAL.names(f"{folder}/{prefix}"):
        if not prefix and locked_dirs.is_locked_dir(name):
            continue
        if not LOCAL.is_folder(f"{folder}/{prefix}{name}"):
            yield prefix + name
        elif re.fullmatch(PARTITION, name):
            yield from _files_in(folder, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}/"


def _holds_current_folder(folder: str) -> bool:
    with suppress(FileNotFoundError):
        return f"{os.getcwd()}/".startswith(f"{folder}/")
    return False
