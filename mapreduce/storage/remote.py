"""Files behind fsspec URLs: on object storage, for the most part."""

import glob
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from mapreduce.errors import Error
from mapreduce.resources.sizes import MIB
from mapreduce.storage.store import InputFile, input_changed, is_hidden, shown
from mapreduce.storage.uploads import RemoteWriter
from mapreduce.storage.urls import HTTP, NO_RANGES, WILDCARD, is_object_store, reaching, retrying

_MOST_AHEAD = 8 * MIB  # a request takes as long to start as several MiB take to arrive
# Stores differ in which they give.
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "Content-MD5", "Digest", "Last-Modified")
_CONTAINER_AT_ACCOUNT = re.compile(r"abfss?://([^/@]+)@[^/]+")

Details = dict[str, Any]


class RemoteStore:
    """The `Store` for URLs. Each reader has its own, which holds what it has read ahead."""

    def __init__(self) -> None:
        self._file: InputFile | None = None
        self._offset, self._ahead = 0, memoryview(b"")

    def find(self, pattern: str) -> Iterator[InputFile]:
        with reaching("read", pattern) as (system, path):
            found = retrying(pattern, lambda: _files_of(system, path, pattern.endswith("/")))
        for name in sorted(found, key=lambda name: name.split("/")):
            url = _url_of(system, name, pattern, path)
            if (size := found[name].get("size")) is None:
                raise Error(f"cannot read {shown(url)}: its server gives no size; pipe it in")
            version = _version(found[name])
            yield InputFile(shown(url), url, size, None, version, stamp=version)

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
        with reaching("read", path) as (system, name):
            data = system.cat_file(name, start=offset, end=offset + size)
        if len(data) != size:
            raise Error(f"{shown(path)} is damaged: it has been cut short")
        return memoryview(data)

    def size(self, path: str) -> int:
        with reaching("read", path) as (system, name):
            return int(system.size(name))

    def copy(self, source: str, target: str) -> None:
        """Copy a file within one store, which an object store does by itself."""
        with reaching("read", source) as (_, old), reaching("write", target) as (system, new):
            if not is_object_store(system):
                system.makedirs(new.rpartition("/")[0], exist_ok=True)
            system.cp_file(old, new)

    def create(self, path: str) -> RemoteWriter:
        return RemoteWriter(path)

    def names(self, folder: str) -> list[str]:
        with reaching("list", folder) as (system, path), suppress(FileNotFoundError):
            listed = (name.rstrip("/") for name in system.ls(path, detail=False))
            return [name.rpartition("/")[2] for name in listed if name != path]
        return []

    def files_in(self, folder: str) -> list[str]:
        """Return the relative names of all files below a folder, hidden ones too."""
        with reaching("list", folder) as (system, path), suppress(FileNotFoundError):
            names = (name for name in _below(system, path) if name.startswith(f"{path}/"))
            return [name[len(path) + 1 :] for name in names if not name.endswith("/")]
        return []

    def missing_folders(self, url: str) -> list[str]:
        """Return the URLs of the folders that writing `url` would make, innermost first."""
        missing = []
        with reaching("write", url) as (system, path):
            while not is_object_store(system) and not url.startswith(HTTP):
                url, path = url.rpartition("/")[0], path.rpartition("/")[0]
                if "/" not in path or system.exists(path):
                    break
                missing.append(url)
        return missing

    def make_folders(self, folder: str, names: list[str]) -> None:
        """Make subfolders, where there are real ones. Tasks that did so would race each other."""
        with reaching("make folders in", folder) as (system, path):
            for name in [] if is_object_store(system) else names:
                system.makedirs(f"{path}/{name}", exist_ok=True)

    def remove_empty_folders(self, folder: str, names: list[str]) -> None:
        """Undo `make_folders`, except for those that hold something."""
        with reaching("remove folders in", folder) as (system, path):
            for name in [] if is_object_store(system) else reversed(names):
                with suppress(OSError):
                    system.rmdir(f"{path}/{name}")

    def put_in_place(self, draft: str, folder: str, names: list[str]) -> None:
        """Move files from `draft` to `folder`. An object store can only copy them."""
        with reaching("write in", folder) as (system, path):
            source = path + draft.removeprefix(folder)
            sources, targets = ([f"{top}/{name}" for name in names] for top in (source, path))
            if is_object_store(system):
                system.copy(sources, targets, on_error="raise")
            else:
                for pair in zip(sources, targets, strict=True):
                    system.mv(*pair)

    def delete(self, path: str) -> None:
        with reaching("remove", path) as (system, name), suppress(FileNotFoundError):
            system.rm(name, recursive=True)

    def delete_files(self, folder: str, names: list[str]) -> None:
        """Remove files by the thousand, where one request each would take minutes."""
        with reaching("remove files in", folder) as (system, path):
            if names:
                system.rm([f"{path}/{name}" for name in names])


def before_exit(clean_up: Callable[[], object]) -> None:
    """Call `clean_up` while requests still work: by `atexit`, no thread can look up a host."""
    with suppress(RuntimeError):  # the program is exiting already
        threading._register_atexit(clean_up)  # type: ignore[attr-defined]


def _url_of(system: Any, name: str, pattern: str, path: str) -> str:
    """Give a name that was found at `path` the host, account and credentials of `pattern`."""
    if azure := _CONTAINER_AT_ACCOUNT.match(pattern):
        return azure[0] + name.removeprefix(azure[1])
    head, is_in_url, tail = pattern.rpartition(path)
    return head + name + tail.strip("/") if is_in_url else system.unstrip_protocol(name)


def _files_of(system: Any, path: str, wants_folder: bool) -> dict[str, Details]:
    try:
        matches = {path: system.info(path)}
    except FileNotFoundError:
        if not WILDCARD.search(path) or path.startswith(HTTP):
            raise
        matches = _matches(system, path)
    files = {}
    for name, details in matches.items():
        is_file = details["type"] != "directory"
        # An object can share its name with a folder. Some tools mark folders with empty ones.
        if is_file and is_object_store(system) and (wants_folder or not details["size"]):
            is_file = not any(other.startswith(f"{name}/") for other in system.find(f"{name}/"))
        if is_file:
            files[name] = details
        else:
            files |= _files_in(system, name)
    return files


def _files_in(system: Any, folder: str) -> dict[str, Details]:
    inside = _below(system, folder)
    inside.pop(folder, None)  # an object of the folder's name
    return {name: about for name, about in inside.items() if _is_listed(name[len(folder) :])}


def _below(system: Any, folder: str) -> dict[str, Details]:
    """List a tree's files. fsspec's own walk would pass over a folder that it fails to list."""
    # Object stores' clients list a whole prefix at once, and a web page's links are no tree.
    if (is_object_store(system) and system.async_impl) or folder.startswith(HTTP):
        return dict(system.find(folder, detail=True))
    files = {}
    for details in system.ls(folder, detail=True):
        if details["type"] != "directory":
            files[details["name"]] = details
        elif (name := details["name"].rstrip("/")) != folder.rstrip("/"):
            files |= _below(system, name)
    return files


def _matches(system: Any, pattern: str) -> dict[str, Details]:
    """Match as a shell does: a wildcard passes over dot-names, unless a dot leads it."""
    folder = pattern.rpartition("/")[0]
    # Folders that exist are taken as they are written, brackets and all.
    while WILDCARD.search(folder) and not system.isdir(folder):
        folder = folder.rpartition("/")[0]
    wants_dots = "/." in pattern[len(folder) :]
    matches = system.glob(glob.escape(folder) + pattern[len(folder) :], detail=True).items()
    return {name: about for name, about in matches if wants_dots or _is_listed(name[len(folder) :])}


def _is_listed(relative: str) -> bool:
    is_marker = relative.endswith("/")  # an empty object that consoles make to show a folder
    return not is_marker and not any(map(is_hidden, relative.split("/")))


def _version(details: Details) -> str | None:
    # Azure quotes a blob's ETag, except in a listing.
    given = (str(details[field]).strip('"') for field in _VERSION_FIELDS if details.get(field))
    return next(given, None)


def _fetch_input(file: InputFile, offset: int, size: int) -> memoryview:
    with reaching("read", file.path) as (system, path):
        options = {"start": offset, "end": offset + size}
        if file.path.startswith(HTTP):  # or the range may be one of the gzipped file
            options["headers"] = system.kwargs.get("headers", {}) | {"Accept-Encoding": "identity"}
        try:
            data = retrying(file.path, lambda: system.cat_file(path, **options))
        finally:  # asked afterwards, so that the answer vouches for the bytes
            now = retrying(file.path, lambda: system.info(path))
            if now["size"] != file.size or file.version not in (None, _version(now)):
                raise input_changed(file)
    if len(data) != size:
        raise Error(f"cannot read {file.name}: {NO_RANGES}")
    return memoryview(data)
