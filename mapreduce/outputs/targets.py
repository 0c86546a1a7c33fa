"""What every output does, and the simplest kinds: a stream and a local file."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from mapreduce.errors import Error, printable, warn
from mapreduce.outputs.copies import Copy, RunCopies, write_all
from mapreduce.outputs.parts import Part
from mapreduce.storage import LOCAL, locked_dirs
from mapreduce.storage.local import attempting, missing_folders, reason_of
from mapreduce.storage.store import Bytes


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


class LocalTarget(Target):
    """A draft in the nearest folder that exists. Missing ones are made only at the commit."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._path = os.path.realpath(name)

    def _start_draft(self, folder: str) -> None:
        """Lock a dir near `folder`, and try out in it the names of the folders that are missing."""
        missing = missing_folders(folder)
        nearest = os.path.dirname(missing[0]) if missing else folder
        with self._opening(f"{self.name} in {nearest}"):
            self.locked_dir = locked_dirs.LockedDir(nearest)
            self._draft = f"{self.locked_dir.path}/draft"
            if folder != self._path:
                self._draft += f"/{os.path.relpath(self._path, nearest)}"
                LOCAL.make_folders(os.path.dirname(self._draft))

    @contextmanager
    def _opening(self, place: str) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(self.close)
            try:
                yield
            except Error as error:
                raise Error(f"cannot write {place}: {reason_of(error)}") from error
            undo.pop_all()

    def publish(self) -> None:
        missing = missing_folders(os.path.dirname(self._path))
        with ExitStack() as undo:
            for folder in missing:
                LOCAL.make_folders(folder)
                undo.callback(_remove_made, folder)
            LOCAL.publish(self._draft, self._path)
            undo.pop_all()
        for path in [*missing, self._path]:
            sync_after_commit(os.path.dirname(path))


class FileTarget(LocalTarget):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        if os.path.exists(self._path) and not os.access(self._path, os.W_OK):
            raise Error(f"cannot write {name}: Permission denied")
        self._start_draft(os.path.dirname(self._path))
        with self._opening(name):
            LOCAL.write_at(self._draft, 0, name).abandon()  # tries out the name

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        run_copies([Copy(parts[0], self._draft, 0, self.name)])

    def write_chunks(self, chunks: Iterable[Bytes]) -> None:
        write_all(LOCAL.write_at(self._draft, 0, self.name), chunks)


def _remove_made(folder: str) -> None:
    try:
        LOCAL.remove_if_empty(folder)  # another job may have begun to use it
    except Error as error:
        warn(f"{error}; it is left behind")


def sync_after_commit(folder: str) -> None:
    try:
        LOCAL.sync(folder)
    except Error as error:
        warn(f"{error}; the output is in place, but might not survive a power cut")
