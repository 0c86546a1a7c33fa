"""What the engine needs of a place that keeps files."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from mapreduce.errors import Error

Bytes = bytes | memoryview
Partition = tuple[tuple[str, str | None], ...]
MEMBER_PATH = "\0"  # of every file that is inside an archive
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")

# A user and password, in which a slash may be left unescaped; or a query, such as a signature.
# What Azure's URLs have before the @ is a container.
_CREDENTIALS = (
    r"(?<=://)(?:[^/:@\s]*:(?!\d+/)[^@\s]*@)?(?:(?<!abfs://)(?<!abfss://)[^/\s]*@)?|\?[^/\s]*=.*"
)


class InputFile(NamedTuple):
    """A file as it was when the job began."""

    name: str  # as the user gave it, and safe to show
    path: str  # good in any process
    size: int | None  # None for a pipe, or anything else that only the driver can read, once
    identity: object = None  # differs if the file is replaced
    version: object = None  # differs if it is written to
    member: Any = None  # where it lies, if that is in an archive
    partition: Partition = ()  # the fields that its folders give its rows
    stamp: object = None  # differs, even days later, if its bytes do; None if there is no telling

    @property
    def contents(self) -> object:
        """Return what is equal only for this file with these bytes, or None if nothing is."""
        known = self.name, self.path, self.size, self.identity, self.stamp, self.partition
        return None if self.stamp is None else known


class Writer(Protocol):
    """A new file, which counts only once it is finished."""

    def write(self, *chunks: Bytes) -> None: ...
    def finish(self) -> None: ...
    def abandon(self) -> None:
        """Let go of the file, unless it is finished. This never fails."""


class Store(Protocol):
    """A file system as the engine sees it: the local disk, or what lies behind a URL."""

    def find(self, pattern: str) -> Iterator[InputFile]:
        """Yield the files that a path, folder or glob names, in name order."""

    def read_input(self, file: InputFile, offset: int, size: int) -> memoryview:
        """Return `size` bytes of an input, or fail if it has changed."""

    def confirm(self, file: InputFile) -> None:
        """Fail if what was read of an input may have changed while it was in use."""

    def read(self, path: str, offset: int, size: int) -> memoryview:
        """Return exactly `size` bytes."""

    def size(self, path: str) -> int: ...
    def create(self, path: str) -> Writer: ...
    def names(self, folder: str) -> list[str]: ...
    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all in it, if it exists."""


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def new_name() -> str:
    """Return a name that no other task attempt will pick."""
    return os.urandom(8).hex()


def is_hidden(name: str) -> bool:
    """Say whether a folder's listing leaves this name out."""
    return name.startswith(".") or name == "_SUCCESS"


def shown(text: str) -> str:
    """Return a path, or a message that quotes one, without the credentials that a URL may carry."""
    return re.sub(_CREDENTIALS, "", text) if "://" in text else text


def input_changed(file: InputFile) -> Error:
    return Error(f"input changed while the job was reading it: {file.name}; run the job again")
