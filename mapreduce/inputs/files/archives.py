"""Lists the members of zip and tar archives, as input files."""

import io
import stat
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple
lazy import tarfile
lazy import zipfile

from mapreduce.errors import Error
from mapreduce.inputs.files.streams import stored_chunks, unpacked
from mapreduce.inputs.files.windows import BrokenStream
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import KIB
from mapreduce.storage import store_of
from mapreduce.storage.compression import MAGIC_BYTES, compression_in
from mapreduce.storage.members import Passing, Seekable, Slice, Zipped, unpacking
from mapreduce.storage.store import MEMBER_PATH, Bytes, InputFile

_ZIP_METHODS = (0, 8, 12, 14, 93)  # none, deflate, bzip2, LZMA and zstd
_ENCRYPTED = 1
_STEP = 64 * KIB
_MOST_CHECKED_NAMES = 1 << 16


class Entry(NamedTuple):
    """A member of an archive."""

    path: str  # in the archive
    file: InputFile
    is_regular: bool = True
    refusal: str | None = None  # why it cannot be read, which matters only if it is wanted


def can_list(archive: InputFile, kind: str) -> bool:
    """Say whether the members can be listed without unpacking them. Names often lie about it."""
    if kind == "zip":
        return True
    if archive.size is None:
        return False
    head = store_of(archive.path).read_input(archive, 0, min(archive.size, MAGIC_BYTES))
    return compression_in(head) is None


def entries_of(archive: InputFile, kind: str) -> Iterator[Entry]:
    if kind == "zip":
        return _once_each(_zip_entries(archive))
    return _once_each(
        _tar_entries(archive, Seekable(archive), lambda _, info: Slice(archive, info.offset_data))
    )


def passing_entries(archive: InputFile, budget: Budget) -> Iterator[Entry]:
    """Read a compressed tar once. Each member can be read until the next is asked for."""
    stream = _Forward(_chunks(archive, budget))
    yield from _once_each(
        _tar_entries(archive, stream, lambda tar, info: Passing(tar.extractfile(info)))
    )
    store_of(archive.path).confirm(archive)


def _chunks(archive: InputFile, budget: Budget) -> Iterator[Bytes]:
    try:
        yield from unpacked(stored_chunks(archive, budget, lambda _: None), archive.name, budget)
    except BrokenStream as reason:
        raise Error(f"{archive.name}: {reason}") from None


def _once_each(entries: Iterator[Entry]) -> Iterator[Entry]:
    """An archive that was updated in place holds the old versions of its files too."""
    seen: set[int] = set()
    for entry in entries:
        if hash(entry.path) in seen:
            entry = entry._replace(refusal="is in its archive twice; unpack that, to keep the last")
        elif len(seen) < _MOST_CHECKED_NAMES:
            seen.add(hash(entry.path))
        yield entry


def _entry(archive: InputFile, name: str, size: int, member: object) -> Entry:
    path = "/".join(part for part in name.split("/") if part not in ("", ".", ".."))
    file = InputFile(f"{archive.name}/{path}", MEMBER_PATH, size, member=member)
    return Entry(path, file._replace(stamp=archive.contents))


def _zip_entries(archive: InputFile) -> Iterator[Entry]:
    if archive.size is None:
        raise Error(f"{archive.name}: a zip cannot be read from a pipe; save it to a file")
    with unpacking(archive), zipfile.ZipFile(Seekable(archive)) as opened:
        infos = opened.infolist()
    for info in infos:
        info.filename = info.filename.replace("\\", "/")  # as some tools on Windows write it
    for info in sorted(infos, key=lambda info: info.filename.replace("/", "\0")):
        if not info.is_dir():
            at, method = info.header_offset, info.compress_type
            member = Zipped(archive, at, method, info.compress_size, info.CRC)
            entry = _entry(archive, info.filename, info.file_size, member)
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            yield entry._replace(is_regular=not is_link, refusal=_zip_refusal(info))


def _zip_refusal(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & _ENCRYPTED:
        return "is encrypted; unzip it with its password first"
    if info.compress_type not in _ZIP_METHODS:
        return f"is packed by a rare method (number {info.compress_type}); unzip it first"
    return None


def _tar_entries(
    archive: InputFile, stream: Any, locate: Callable[[tarfile.TarFile, tarfile.TarInfo], object]
) -> Iterator[Entry]:
    watched: Any = _Watched(stream)
    with unpacking(archive), tarfile.TarFile(fileobj=watched, stream=True) as tar:
        while info := tar.next():
            if not info.isdir():
                member = locate(tar, info) if info.isreg() else None
                refusal = "is a sparse file; unpack its archive first" if info.issparse() else None
                entry = _entry(archive, info.name, info.size, member)
                yield entry._replace(is_regular=info.isreg(), refusal=refusal)
        watched.check_end()


class _Watched:
    """`tarfile` takes a damaged or missing header for the end, so this checks that it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._last = stream, b""
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        self._last = self._stream.read(size)
        return self._last

    def check_end(self) -> None:
        if len(data := self._last) < tarfile.BLOCKSIZE:
            raise EOFError
        while data:  # to the very end, where a compressed file has its checksum
            if data.strip(b"\0"):
                raise ValueError("a member's header is not valid, or more follows the tar's end")
            data = self._stream.read(_STEP)


class _Forward(io.RawIOBase):
    """Chunks as a file object that can seek only ahead."""

    def __init__(self, chunks: Iterator[Bytes]) -> None:
        self._chunks, self._held, self._at = filter(None, chunks), memoryview(b""), 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < self._at:
            raise ValueError("its members overlap")
        while self._at < offset and self.read(min(offset - self._at, _STEP)):
            pass
        return self._at

    def read(self, size: int = -1) -> bytes:
        parts = []
        while size > 0 and (held := self._held or memoryview(next(self._chunks, b""))):
            parts.append(part := held[:size])
            self._held, self._at, size = held[size:], self._at + len(part), size - len(part)
        return b"".join(parts)
