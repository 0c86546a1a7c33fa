"""From a local path, folder or glob to the files that it names."""

import os
import stat
import time
from collections.abc import Iterator
lazy import glob

from mapreduce.storage.store import InputFile, is_hidden
lazy from mapreduce.storage.names import in_order

_PAGE = os.sysconf("SC_PAGE_SIZE")


def find(pattern: str) -> Iterator[InputFile]:
    if pattern == "-":
        yield InputFile("stdin", "-", None, os.fstat(0).st_ino)
        return
    if not os.path.lexists(pattern):
        pattern = os.path.expanduser(pattern)
    base = "" if os.path.isabs(pattern) else os.path.join(os.getcwd(), "")
    is_glob = any(mark in pattern for mark in "*?[") and not os.path.lexists(pattern)
    for name in _matches(pattern) if is_glob else [pattern]:
        status = os.stat(name)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(base, name, (status,))
        else:
            yield _describe(base, name, status)


def _matches(pattern: str) -> Iterator[str]:
    # Folders that exist are taken as they are written, brackets and all.
    folder = os.path.dirname(pattern)
    while folder and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    names = glob.iglob(glob.escape(folder) + pattern[len(folder) :], recursive=True)
    covered = None
    for name in in_order(names):
        # `**` matches a folder and also what is in it, which must not count twice.
        if not (covered and name.startswith(covered)) and os.path.basename(name) != "_SUCCESS":
            covered = os.path.join(name, "")
            yield name


def _walk(base: str, folder: str, parents: tuple[os.stat_result, ...]) -> Iterator[InputFile]:
    prefix = os.path.join(folder, "")
    with os.scandir(folder) as entries:
        names = in_order(entry.name for entry in entries)
    for entry in names:
        if is_hidden(entry):
            continue
        name = prefix + entry
        status = os.stat(name)
        if stat.S_ISREG(status.st_mode):
            yield _describe(base, name, status)
        elif stat.S_ISDIR(status.st_mode) and not any(os.path.samestat(status, p) for p in parents):
            yield from _walk(base, name, (*parents, status))


def _describe(base: str, name: str, status: os.stat_result) -> InputFile:
    # File systems with no blocks, such as /proc and /sys, give a false size of up to a page,
    # and /dev/fd means something else in a worker.
    is_plain = (
        stat.S_ISREG(status.st_mode)
        and (status.st_blocks or status.st_size > _PAGE or os.statvfs(name).f_blocks)
        and not name.startswith(("/dev/fd/", "/dev/stdin", "/proc/"))
    )
    size, stamp = (status.st_size, _stamp(status)) if is_plain else (None, None)
    return InputFile(name, base + name, size, status.st_ino, status.st_mtime_ns, stamp=stamp)


def _stamp(status: os.stat_result) -> object:
    """A program can set a file's time of writing back, but not its time of change."""
    times = status.st_mtime_ns, status.st_ctime_ns
    # Some file systems count whole seconds, so the next write may leave the times as they are.
    is_doubtful = status.st_ctime_ns % 10**9 == 0 and time.time() - status.st_ctime < 3
    return None if is_doubtful else times
