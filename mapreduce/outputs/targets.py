"""The local kinds of output: a file, a folder of parts, and a stream."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack

from mapreduce.errors import Error, printable, warn
from mapreduce.outputs.copies import Copy, RunCopies, write_all
from mapreduce.outputs.parts import Part
from mapreduce.storage import LOCAL, locked_dirs
from mapreduce.storage.local import attempting, reason_of
from mapreduce.storage.store import Bytes

SUCCESS = "_SUCCESS"


class Target:
    """Call `write` or `write_chunks`, then `publish`, and in any case `close`."""

    locked_dir: locked_dirs.LockedDir | None = None  # holds the draft
    has_parts = False

    def __init__(self, name: str) -> None:
        self.name = name

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        """Write the draft. `run_copies` has workers do it, if they share the driver's files."""
        self.write_chunks(parts[0].chunks())

    def write_chunks(self, chunks: Iterable[Bytes]) -> None:
        raise Error(f"{self.name} must be a file, not a folder")

    def publish(self) -> None:
        """Commit the draft."""

    def close(self) -> None:
        if self.locked_dir is not None:
            self.locked_dir.release()


class ThroughTarget(Target):
    """Stdout, a device or a pipe, which is written in order and never replaced."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._writer = LOCAL.write_through(name)

    def write_chunks(self, chunks: Iterable[Bytes]) -> None:
        if sys.stdout is not None:
            with attempting("write", "stdout"):
                sys.stdout.flush()  # what the program printed earlier comes first
        if self._writer.is_terminal():
            chunks = (printable(str(c, "utf-8", "backslashreplace")).encode() for c in chunks)
        write_all(self._writer, chunks)

    def close(self) -> None:
        self._writer.abandon()


class FileTarget(Target):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._path = os.path.realpath(name)
        if os.path.exists(self._path) and not os.access(self._path, os.W_OK):
            raise Error(f"cannot write {name}: Permission denied")
        self.locked_dir = _lock_dir(os.path.dirname(self._path), name)
        self._draft = f"{self.locked_dir.path}/{os.path.basename(self._path)}"
        try:
            LOCAL.write_at(self._draft, 0, name).abandon()  # tries out the name
        except BaseException:
            self.close()
            raise

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        run_copies([Copy(parts[0], self._draft, 0, self.name)])

    def write_chunks(self, chunks: Iterable[Bytes]) -> None:
        write_all(LOCAL.write_at(self._draft, 0, self.name), chunks)

    def publish(self) -> None:
        LOCAL.publish(self._draft, self._path)
        _sync_after_commit(os.path.dirname(self._path))


class FolderTarget(Target):
    """A new folder is renamed in whole. One that exists may be a mount, so parts move into it."""

    has_parts = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._path = os.path.realpath(name)
        self._exists = os.path.lexists(self._path)
        self._check_empty()
        self.locked_dir = _lock_dir(
            self._path if self._exists else os.path.dirname(self._path), name
        )
        self.draft = f"{self.locked_dir.path}/parts"

    def _check_empty(self) -> None:
        if self._exists and not all(map(locked_dirs.is_locked_dir, LOCAL.names(self._path))):
            raise Error(f"the output folder {self.name} is not empty; remove it, or name another")

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        LOCAL.make_folder(self.draft)
        run_copies([Copy(part, f"{self.draft}/{part.name}", 0, self.name) for part in parts])
        Copy(Part(SUCCESS, []), f"{self.draft}/{SUCCESS}", 0, self.name).run()
        LOCAL.sync_folder(self.draft)

    def publish(self) -> None:
        if not self._exists:
            LOCAL.publish(self.draft, self._path)
            return _sync_after_commit(os.path.dirname(self._path))
        self._check_empty()
        with ExitStack() as undo:
            for name in sorted(LOCAL.names(self.draft), key=lambda name: name == SUCCESS):
                LOCAL.publish(f"{self.draft}/{name}", f"{self._path}/{name}")
                undo.callback(locked_dirs.discard, f"{self._path}/{name}")
            undo.pop_all()
        _sync_after_commit(self._path)


def _lock_dir(folder: str, name: str) -> locked_dirs.LockedDir:
    try:
        return locked_dirs.LockedDir(folder)
    except Error as error:
        raise Error(f"cannot write {name} in {folder}: {reason_of(error)}") from error


def _sync_after_commit(folder: str) -> None:
    try:
        LOCAL.sync_folder(folder)
    except Error as error:
        warn(f"{error}; the output is in place, but might not survive a power cut")
