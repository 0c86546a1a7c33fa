"""Writes files at URLs, so that each appears whole or not at all.

fsspec's `autocommit=False` will not do: adlfs ignores it, and others keep the draft in a temporary
folder on another disk. So an object is closed only when it is to appear, and any other file is
written under another name and moved.
"""

from contextlib import suppress
from typing import Any

from mapreduce.errors import UsageError, warn
from mapreduce.resources.sizes import MIB
from mapreduce.storage.store import Bytes, new_name, shown
from mapreduce.storage.urls import HTTP, WILDCARD, attempting, is_object_store, reaching

DRAFT_PREFIX = ".mapreduce-"
# A "part" here is S3's: one request of a multipart upload.
_LEAST_PART = 8 * MIB
_MOST_PARTS = 10_000  # S3's limit


class RemoteWriter:
    """The URL is untouched until `finish`. `size` is what will be written, if that is known."""

    def __init__(self, url: str, size: int = 0) -> None:
        self._url, self._size, self._written, self._is_finished = url, size, 0, False
        self._room = part_size(size, 0)
        with reaching("create", url) as (self._system, self._path):
            self._draft = None if is_object_store(self._system) else _name_beside(self._path)
            self._file = _create(self._system, self._draft or self._path, self._room)

    def write(self, *chunks: Bytes) -> None:
        # s3fs uploads all that it holds once that is a part or more, so give it exactly a part.
        with attempting("write", self._url):
            for chunk in chunks:
                rest = memoryview(chunk)
                while rest:
                    fitting, rest = rest[: self._room], rest[self._room :]
                    self._write_within_part(fitting)

    def _write_within_part(self, chunk: memoryview) -> None:
        self._file.write(chunk)
        self._written += len(chunk)
        self._room -= len(chunk)
        if not self._room:
            self._room = part_size(self._size, self._written)
            if self._draft is None:
                self._file.blocksize = self._room

    def finish(self) -> None:
        with attempting("write", self._url):
            self._file.close()
            if self._draft is not None:
                self._system.mv(self._draft, self._path)
        self._is_finished = True

    def abandon(self) -> None:
        if self._is_finished:
            return
        if self._draft is None:
            with suppress(Exception):
                self._file.discard()
            self._file.closed = True  # or collecting the file would commit what it holds
        else:
            with suppress(Exception):
                self._file.close()
            _remove(self._system, self._draft, self._url)


def part_size(size: int, written: int) -> int:
    """Return the size of an upload's next part. Some stores demand that all be equal.

    Only a file of unknown size that has used half its parts has larger ones, to reach 5 TB.
    """
    equal = max(-(-size // (_MOST_PARTS * MIB)) * MIB, _LEAST_PART)
    return equal if size or written < equal * _MOST_PARTS // 2 else written // 1000


def check_writable(url: str) -> None:
    """Fail unless a file could be written at `url`, by trying another name beside it."""
    with reaching("write", url) as (system, path):
        # fsspec would take such a name for a glob when removing it, and remove other files too.
        if WILDCARD.search(path):
            raise UsageError(f"cannot write {shown(url)}: a URL to write to cannot have *, ? or [")
        if _is_folder(system, url, path):
            raise UsageError(f"cannot write {shown(url)}: it is a folder; end it with /")
        probe = _name_beside(path)
        try:
            _create(system, probe, _LEAST_PART).close()
        except BaseException:
            with suppress(Exception):
                system.rm_file(probe)
            raise
        _remove(system, probe, url)


def _is_folder(system: Any, url: str, path: str) -> bool:
    if is_object_store(system):
        return "/" not in path  # a bucket; below it, an object may share a folder's name
    return not url.startswith(HTTP) and system.isdir(path)  # over HTTP, any page is one


def _name_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/{DRAFT_PREFIX}{new_name()}"


def _create(system: Any, path: str, part: int) -> Any:
    try:
        return system.open(path, "wb", block_size=part)
    except FileNotFoundError:
        if is_object_store(system):  # where `makedirs` would make a bucket
            raise
        system.makedirs(path.rpartition("/")[0], exist_ok=True)
        return system.open(path, "wb", block_size=part)


def _remove(system: Any, draft: str, url: str) -> None:
    try:
        with suppress(FileNotFoundError):
            system.rm_file(draft)
    except Exception:
        warn(f"cannot remove {draft.rpartition('/')[2]} beside {shown(url)}; it is left behind")
