"""What a cluster's worker must have before it gets a task, and what to do if it has not."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mapreduce import build_stamp
from mapreduce.errors import Error
from mapreduce.storage import store_of
from mapreduce.storage.store import InputFile, is_url, new_name, shown
lazy from mapreduce.storage.uploads import check_writable

_MOST_INPUTS = 16  # every worker reads from each of them
_SHARE = "a folder that all machines mount at the same path, or a URL such as s3://bucket/folder/"


def _version() -> str:
    """Two checkouts can differ under one version number, so the sources count too."""
    package = sys.modules["mapreduce"]
    sources = build_stamp.fingerprint(package.__path__[0])
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"mapreduce {package.__version__} (sources {sources}) on Python {python}"


VERSION = _version()


class Places(NamedTuple):
    """Where a job's tasks read and write."""

    inputs: list[InputFile]
    token: str  # a file that the driver has written in scratch
    output: str | None  # the folder that workers write parts in

    def check(self) -> None:
        for file in self.inputs:
            with _needing(f"see the input {file.name} as the driver does", "put it in", file.path):
                store_of(file.path).read_input(file, 0, 1)
        scratch = self.token.rpartition("/")[0]
        with _needing("use the scratch place", "give --scratch", scratch):
            store_of(scratch).read(self.token, 0, 1)
            write_token(scratch)
        if self.output is not None:
            with _needing("write the output folder", "name one file, or", self.output):
                _check_folder(self.output)


def sample(files: Iterable[InputFile]) -> list[InputFile]:
    """Return a file from each of the first few folders. Pipes are the driver's to read."""
    by_folder: dict[str, InputFile] = {}
    for file in files:
        if file.size and len(by_folder) < _MOST_INPUTS:
            by_folder.setdefault(os.path.dirname(file.path), file)
    return list(by_folder.values())


def write_token(folder: str) -> str:
    path = f"{folder}/{new_name()}"
    writer = store_of(path).create(path)
    try:
        writer.write(b"\n")
        writer.finish()
    finally:
        writer.abandon()
    return path


def _check_folder(folder: str) -> None:
    if is_url(folder):
        check_writable(f"{folder.rstrip('/')}/{new_name()}")
    elif not os.access(folder, os.W_OK):
        raise Error(f"{shown(folder)} is missing or closed to it")


@contextmanager
def _needing(ability: str, verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        remedy = f"{verb} {_SHARE}, and run the workers as the driver's user"
        if is_url(path):
            remedy = "give every worker the driver's credentials and endpoint, in its environment"
        raise Error(f"cannot {ability}: {error}\n{remedy}") from None
