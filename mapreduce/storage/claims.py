"""Private folders that go when their process does, however it ends.

A process locks its folder for as long as it lives. So a folder that can be locked is a dead
process's, and whoever next makes one beside it removes it.
"""

import fcntl
import os
import weakref
from contextlib import suppress

from mapreduce.errors import Error, warn
from mapreduce.storage import LOCAL, store_of
from mapreduce.storage.local import attempting
from mapreduce.storage.store import new_name

# A lock may not reach other machines that share the disk, so each reclaims only its own.
_PREFIX = f".mapreduce-{os.uname().nodename}-"
_LINK = "link-"
_live: "weakref.WeakSet[Claim]" = weakref.WeakSet()


class Claim:
    """A new folder in `parent`, removed by `release`, on collection or at exit."""

    def __init__(self, parent: str) -> None:
        _reclaim_in(parent)
        lock = None
        while lock is None:  # another job may reclaim the folder in the instant before the lock
            self.path = os.path.join(parent, _PREFIX + new_name())
            LOCAL.make_folder(self.path, 0o700)
            with attempting("lock", self.path), suppress(FileNotFoundError):
                lock = _lock(self.path)
        self.release = weakref.finalize(self, _release, self.path, lock, os.getpid())
        _live.add(self)


def link(folder: str, claim: Claim) -> None:
    """Note a claim elsewhere in `folder`, so that the two are reclaimed together."""
    with suppress(OSError):  # the next job that writes beside that claim still finds it
        os.symlink(claim.path, f"{folder}/{_LINK}{new_name()}")


def is_link(name: str) -> bool:
    return name.startswith(_LINK)


def is_claim(name: str) -> bool:
    return name.startswith(_PREFIX)


def release_all() -> None:
    for claim in list(_live):
        claim.release()


def discard(path: str) -> None:
    """Remove what a job no longer needs. Its result does not depend on that, so only warn."""
    try:
        store_of(path).delete(path)
    except Error as error:
        warn(f"{error}; it is left behind")


def _release(path: str, lock: int, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's files alone
        discard(path)
    os.close(lock)


def _lock(path: str) -> int | None:
    """Return a descriptor that holds the folder's lock, or None if someone else has it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.stat(path), os.fstat(descriptor)):
            return descriptor
    os.close(descriptor)
    return None


def _reclaim_in(parent: str) -> None:
    with suppress(OSError):
        for name in filter(is_claim, os.listdir(parent)):
            _reclaim(os.path.join(parent, name))


def _reclaim(path: str) -> None:
    with suppress(OSError):
        if os.lstat(path).st_uid != os.geteuid() or (lock := _lock(path)) is None:
            return
        for folder, folders, files in os.walk(path):
            for name in filter(is_link, folders + files):
                _reclaim_in(os.path.dirname(os.readlink(f"{folder}/{name}")))
        _release(path, lock, os.getpid())
