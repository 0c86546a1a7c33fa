"""Files behind fsspec URLs: on object storage, for the most part."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from mapreduce.errors import Error, Explaining, UsageError, missing_extra, require
from mapreduce.sizes import MIB
from mapreduce.storage.store import Bytes, InputFile, input_changed, is_hidden, shown

_MOST_AHEAD = 8 * MIB  # a request takes as long to start as several MiB take to arrive
_LEAST_PART = 8 * MIB
_PART_GROWTH = 1000  # S3 takes 10,000 parts, so those of a large object grow by a thousandth each
_WILDCARD = re.compile(r"[*?[]")
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime")  # stores differ in which they give
_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD")

Details = dict[str, Any]


class RemoteStore:
    """Each reader has its own, which holds what has been read ahead."""

    def __init__(self) -> None:
        self._file: InputFile | None = None
        self._offset, self._ahead = 0, memoryview(b"")

    def find(self, pattern: str) -> Iterator[InputFile]:
        with _reaching("read", pattern) as (system, path):
            found = _files_of(system, path)
        head, is_in_url, tail = pattern.rpartition(path)
        for name in sorted(found, key=lambda name: name.split("/")):
            # fsspec's own names have lost the URL's host and credentials.
            url = head + name + tail.strip("/") if is_in_url else system.unstrip_protocol(name)
            if (size := found[name].get("size")) is None:
                raise Error(f"cannot read {shown(url)}: its server gives no size; pipe it in")
            yield InputFile(shown(url), url, size, None, _version(found[name]))

    def read_input(self, file: InputFile, offset: int, size: int) -> memoryview:
        start = offset - self._offset
        goes_on = file == self._file and 0 <= start <= len(self._ahead)
        if size and not (goes_on and start + size <= len(self._ahead)):
            ahead = min(4 * len(self._ahead), _MOST_AHEAD) if goes_on else 0
            wanted = max(size, min(ahead, (file.size or 0) - offset))
            self._ahead = _fetch_input(file, offset, wanted)
            self._file, self._offset, start = file, offset, 0
        return self._ahead[start : start + size]

    def confirm(self, file: InputFile) -> None:
        """What has been read is a copy."""

    def read(self, path: str, offset: int, size: int) -> memoryview:
        with _reaching("read", path) as (system, name):
            data = system.cat_file(name, start=offset, end=offset + size)
        if len(data) != size:
            raise Error(f"{shown(path)} is damaged: it has been cut short")
        return memoryview(data)

    def create(self, path: str) -> RemoteWriter:
        return RemoteWriter(path, is_draft=False)

    def names(self, folder: str) -> list[str]:
        with _reaching("list", folder) as (system, path), suppress(FileNotFoundError):
            listed = (name.rstrip("/") for name in system.ls(path, detail=False))
            return [name.rpartition("/")[2] for name in listed if name != path]
        return []

    def delete(self, path: str) -> None:
        with _reaching("remove", path) as (system, name), suppress(FileNotFoundError):
            system.rm(name, recursive=True)

    def delete_files(self, folder: str, names: list[str]) -> None:
        """Remove files by the thousand, where one request each would take minutes."""
        with _reaching("remove files in", folder) as (system, path):
            if names:
                system.rm([f"{path}/{name}" for name in names])


class RemoteWriter:
    """Nothing is at the URL until `finish`, or for a draft, until `publish` after that."""

    def __init__(self, url: str, is_draft: bool) -> None:
        self._url, self._is_draft, self._is_kept = url, is_draft, False
        options = {"block_size": _LEAST_PART, "autocommit": not is_draft}
        with _reaching("create", url) as (system, path):
            try:
                self._file = system.open(path, "wb", **options)
            except FileNotFoundError:  # only now, since on S3 `makedirs` would make a bucket
                system.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._file = system.open(path, "wb", **options)

    def write(self, *chunks: Bytes) -> None:
        with _attempting("write", self._url):
            for chunk in chunks:
                self._file.write(chunk)
            self._file.blocksize = max(self._file.tell() // _PART_GROWTH, _LEAST_PART)

    def finish(self) -> None:
        with _attempting("write", self._url):
            self._file.close()
        self._is_kept = not self._is_draft

    def publish(self) -> None:
        with _attempting("write", self._url):
            self._file.commit()
        self._is_kept = True

    def abandon(self) -> None:
        if not self._is_kept:
            with suppress(Exception):
                self._file.discard()
            with suppress(AttributeError):
                self._file.closed = True  # or collecting the file would commit what it holds


def check_writable(url: str) -> None:
    """Fail unless a file could be written at `url`. Nothing appears there."""
    with _reaching("write", url) as (_, path):
        # fsspec would take such a name for a glob when removing it, and remove other files too.
        if _WILDCARD.search(path):
            raise UsageError(f"cannot write {shown(url)}: a URL to write to cannot have *, ? or [")
    draft = RemoteWriter(url, is_draft=True)
    try:
        draft.finish()
    finally:
        draft.abandon()


def before_exit(clean_up: Callable[[], object]) -> None:
    """Call `clean_up` while requests still work: by `atexit`, no thread can look up a host."""
    with suppress(RuntimeError):  # the program is exiting already
        threading._register_atexit(clean_up)  # type: ignore[attr-defined]


def _files_of(system: Any, path: str) -> dict[str, Details]:
    try:
        matches = {path: system.info(path)}
    except FileNotFoundError:
        if not _WILDCARD.search(path) or path.startswith(("http://", "https://")):
            raise
        matches = _matches(system, path)
    files = {}
    for name, details in matches.items():
        if details["type"] != "directory":
            files[name] = details
        else:
            inside = system.find(name, detail=True).items()
            files |= {file: about for file, about in inside if _is_listed(file[len(name) :])}
    return files


def _matches(system: Any, glob: str) -> dict[str, Details]:
    """Match as a shell does: a wildcard passes over dot-names, unless a dot leads it."""
    folder = _WILDCARD.split(glob)[0].rpartition("/")[0]
    wants_dots = "/." in glob[len(folder) :]
    matches = system.glob(glob, detail=True).items()
    return {name: about for name, about in matches if wants_dots or _is_listed(name[len(folder) :])}


def _is_listed(relative: str) -> bool:
    is_marker = relative.endswith("/")  # an empty object that consoles make to show a folder
    return not is_marker and not any(map(is_hidden, relative.split("/")))


def _version(details: Details) -> str | None:
    return next((str(details[field]) for field in _VERSION_FIELDS if details.get(field)), None)


def _fetch_input(file: InputFile, offset: int, size: int) -> memoryview:
    with _reaching("read", file.path) as (system, path):
        try:
            data = system.cat_file(path, start=offset, end=offset + size)
        finally:  # asked afterwards, so that the answer vouches for the bytes
            now = system.info(path)
            if now["size"] != file.size or file.version not in (None, _version(now)):
                raise input_changed(file)
    if len(data) != size:
        raise Error(f"cannot read {file.name}: its server does not serve ranges; pipe it in")
    return memoryview(data)


class _attempting(Explaining):
    """Names what failed. Each store's library has errors of its own."""

    def __init__(self, action: str, url: str) -> None:
        self._action, self._url = action, url

    def explain(self, error: Exception) -> NoReturn:
        reason = _reason(error, self._url)
        raise Error(f"cannot {self._action} {shown(self._url)}: {reason}") from None


class _reaching(_attempting):
    """Gives the file system of `url` too, and its path there."""

    def __enter__(self) -> tuple[Any, str]:
        fsspec = require("fsspec", "s3")
        with _attempting(self._action, self._url):
            try:
                # Other processes write too, so a cached listing is soon wrong.
                system, path = fsspec.url_to_fs(self._url, use_listings_cache=False)
            except ImportError:
                if self._url.startswith(("s3://", "s3a://")):
                    raise missing_extra("s3fs", "s3") from None
                raise
        return system, path


def _reason(error: Exception, url: str) -> str:
    """Say what went wrong, without the credentials that a library may have quoted."""
    if isinstance(error, NotImplementedError):
        return "that kind of URL does not allow it"
    if isinstance(error, FileNotFoundError):  # which fsspec makes of any failure over HTTP
        if status := getattr(error.__cause__, "status", None):
            return f"the server answers with status {status}"
        if not isinstance(error.__cause__, OSError):
            return "there is no such file or bucket; check the name"
        error = error.__cause__
    reason = shown(str(error)) if shown(url) == url and str(error) else type(error).__name__
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= 8:
            reason = reason.replace(value.strip(), f"${name}")
    is_refusal = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
    return f"{reason}; check the credentials, and what they allow" if is_refusal else reason
