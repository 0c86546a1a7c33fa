"""Private folders that go when their process does, however it ends.

A process locks its folder for as long as it lives. So a folder that can be locked is a dead
process's, and whoever next makes one beside it removes it.
"""

import os
import weakref
from contextlib import suppress

from mapreduce.errors import Error, warn
from mapreduce.storage import LOCAL, journal, store_of
from mapreduce.storage.store import new_name

# A lock may not reach other machines that share the disk, so each reclaims only its own.
_PREFIX = f".mapreduce-{os.uname().nodename}-"
_LINK = "link-"
_live: weakref.WeakSet[LockedDir] = weakref.WeakSet()


class LockedDir:
    """A new folder in `parent`, removed by `release`, on collection or at exit."""

    def __init__(self, parent: str) -> None:
        _reclaim_in(parent)
        while not self._try(os.path.join(parent, _PREFIX + new_name())):
            pass  # another job reclaimed the folder in the instant before the lock

    def _try(self, path: str) -> bool:
        locks: list[int] = []
        # The cleanup is set up first, since a signal may strike between any two lines.
        self.path, self.release = path, weakref.finalize(self, _release, path, locks, os.getpid())
        _live.add(self)
        try:
            LOCAL.make_folder(path, 0o700)
            if (lock := LOCAL.lock(path)) is not None:
                locks.append(lock)
        finally:
            if not locks:
                self.release()
        return bool(locks)


def link(folder: str, locked_dir: LockedDir) -> None:
    """Link from `folder` to a locked dir elsewhere, so that a crash's cleanup finds both."""
    with suppress(Error):  # the next job that writes beside that dir still finds it
        LOCAL.make_link(f"{folder}/{_LINK}{new_name()}", locked_dir.path)


def is_link(name: str) -> bool:
    return name.startswith(_LINK)


def is_locked_dir(name: str) -> bool:
    return name.startswith(_PREFIX)


def release_all() -> None:
    for locked_dir in list(_live):
        locked_dir.release()


def discard(path: str) -> None:
    """Remove what a job no longer needs. Its result does not depend on that, so only warn."""
    try:
        store_of(path).delete(path)
    except Error as error:
        warn(f"{error}; it is left behind")


def _release(path: str, locks: list[int], owner: int) -> None:
    # A forked child must leave its parent's files alone.
    if os.getpid() == owner and os.path.lexists(path):
        try:
            journal.roll_back(path)
        except Error as error:
            warn(f"{error}; {path} is left behind, for the next job to clear up")
        else:
            discard(path)
    for lock in locks:
        os.close(lock)


def _reclaim_in(parent: str) -> None:
    for name in filter(is_locked_dir, _names(parent)):
        path = os.path.join(parent, name)
        with suppress(Error):
            if LOCAL.is_own(path) and (lock := LOCAL.lock(path)) is not None:
                _reclaim_linked(path)
                _release(path, [lock], os.getpid())


def _reclaim_linked(locked_dir: str) -> None:
    for job in _names(locked_dir):
        for name in filter(is_link, _names(f"{locked_dir}/{job}")):
            with suppress(Error):
                folder = os.path.dirname(LOCAL.read_link(f"{locked_dir}/{job}/{name}"))
                _reclaim_in(folder)
                _reclaim_in(os.path.dirname(folder))  # a folder is exchanged from beside it


def _names(folder: str) -> list[str]:
    """List a folder if possible: a failure to clean up after others must not fail this job."""
    with suppress(Error):
        return LOCAL.names(folder)
    return []
