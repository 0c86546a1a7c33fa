"""The files inside archives, behind the same calls as any other input."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple, NoReturn
lazy import struct
lazy import tempfile
lazy import zipfile

from mapreduce import storage
from mapreduce.errors import Error, Explaining
from mapreduce.resources.sizes import KIB, MIB
from mapreduce.storage.local import attempting
from mapreduce.storage.store import Bytes, InputFile

_MOST_UNPACKED = 8  # a look at a source may stop before the end of its file
_KEPT_HEAD = 256 * KIB
_ZIP_HEADER = "<26xHH"  # which ends in the sizes of the name and extras that follow it


class Slice(NamedTuple):
    """A member that lies in a tar as it is."""

    archive: InputFile
    start: int


class Copy(NamedTuple):
    """A member that the driver has copied to scratch."""

    path: str
    start: int


class Zipped(NamedTuple):
    """A member of a zip file: where its header lies, and how it is compressed."""

    archive: InputFile
    header: int
    method: int
    packed_size: int
    checksum: int

    def open(self, file: InputFile) -> IO[bytes]:
        """Open just this member: `ZipFile` would list all members again, in every task."""
        stream = Seekable(self.archive)
        stream.seek(self.header)
        lengths = struct.unpack(_ZIP_HEADER, stream.read(struct.calcsize(_ZIP_HEADER)))
        stream.seek(sum(lengths), io.SEEK_CUR)
        entry = zipfile.ZipInfo(file.name)
        entry.compress_type, entry.compress_size = self.method, self.packed_size
        entry.file_size, entry.CRC = file.size or 0, self.checksum
        return zipfile.ZipExtFile(stream, "r", entry)  # type: ignore[return-value]


class Passing:
    """The current member of a compressed tar. Only this process can read it, and only once.

    Its start is kept, since a table's header may be looked at again.
    """

    def __init__(self, stream: IO[bytes] | None = None) -> None:
        self._stream = stream
        self.head = stream.read(_KEPT_HEAD) if stream else b""

    def open(self, file: InputFile) -> IO[bytes]:
        assert self._stream is not None
        return self._stream

    def __reduce__(self) -> tuple[Any, ...]:
        return Passing, ()


def is_sequential(file: InputFile) -> bool:
    """Say whether this is a member that can be read only from its start."""
    return isinstance(file.member, Zipped | Passing)


def container_of(file: InputFile) -> InputFile:
    return file.member.archive if isinstance(file.member, Slice | Zipped) else file


def member_chunks(file: InputFile, size: int) -> Iterator[Bytes]:
    """Yield a sequential member, `size` bytes at a time."""
    with unpacking(file):
        stream, missing = file.member.open(file), file.size or 0
        head = file.member.head if isinstance(file.member, Passing) else b""
        for at in range(0, len(head), size):
            yield head[at : at + size]
        missing -= len(head)
        while (missing or not head) and (chunk := stream.read(size)):
            missing -= len(chunk)
            yield chunk
        if missing:
            raise EOFError


class unpacking(Explaining):
    """Names the damaged file. Each of an archive's codecs has errors of its own."""

    def __init__(self, file: InputFile) -> None:
        self._name = file.name

    def explain(self, error: Exception) -> NoReturn:
        reason = str(error) or "it has been cut short"
        raise Error(f"{self._name} is damaged: {reason}; get a new copy of the archive") from None


class MemberStore:
    """The reading half of a `Store`, for the members of archives."""

    def __init__(self) -> None:
        self._unpacked: dict[InputFile, IO[bytes]] = {}

    def read_input(self, file: InputFile, offset: int, size: int) -> memoryview:
        member = file.member
        if not size:
            return memoryview(b"")
        if isinstance(member, Slice):
            store = storage.store_of(member.archive.path)
            return store.read_input(member.archive, member.start + offset, size)
        if isinstance(member, Copy):
            return storage.store_of(member.path).read(member.path, member.start + offset, size)
        with attempting("unpack", file.name):
            copy = self._seekable(file)
            copy.seek(offset)
            return memoryview(copy.read(size))

    def _seekable(self, file: InputFile) -> IO[bytes]:
        """Parquet is read in no order, so it is unpacked to a file that has no name."""
        if file not in self._unpacked:
            if len(self._unpacked) == _MOST_UNPACKED:
                self._release(next(iter(self._unpacked)))
            with ExitStack() as undo:
                copy = undo.enter_context(tempfile.SpooledTemporaryFile(MIB))
                for chunk in member_chunks(file, 256 * KIB):
                    copy.write(chunk)
                undo.pop_all()
            self._unpacked[file] = copy
        return self._unpacked[file]

    def _release(self, file: InputFile) -> None:
        if copy := self._unpacked.pop(file, None):
            with suppress(OSError):
                copy.close()

    def confirm(self, file: InputFile) -> None:
        self._release(file)
        if (archive := container_of(file)) is not file:
            storage.store_of(archive.path).confirm(archive)


class Seekable(io.RawIOBase):
    """An input as a file object, wherever it is stored.

    `read` returns an `as_type`; `memoryview` spares a copy, for a caller that accepts one.
    """

    def __init__(self, file: InputFile, as_type: Callable[[memoryview], Any] = bytes) -> None:
        self._file, self._size, self._at = file, file.size or 0, 0
        self._store, self._as_type = storage.store_of(file.path), as_type

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise OSError("it has been cut short")
        self._at = at
        return at

    def read(self, size: int = -1) -> Any:
        size = max(min(size if size >= 0 else self._size, self._size - self._at), 0)
        data = self._as_type(self._store.read_input(self._file, self._at, size))
        self._at += size
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


MEMBERS = MemberStore()
