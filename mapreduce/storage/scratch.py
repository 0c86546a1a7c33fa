"""A job's folder for intermediate files."""

import os
import threading
import weakref
from collections.abc import Collection
from contextlib import suppress

from mapreduce.errors import Error
from mapreduce.resources import machine
from mapreduce.storage import LOCAL, locked_dirs, store_of
from mapreduce.storage.local import reason_of
from mapreduce.storage.store import is_url, new_name
lazy from mapreduce.storage import remote, uploads
lazy from mapreduce.storage.remote import RemoteStore

# The jobs of one process share a locked dir, so that many live results need few descriptors.
_locked_dirs: weakref.WeakValueDictionary[tuple[int, str], locked_dirs.LockedDir] = (
    weakref.WeakValueDictionary()
)


class Scratch:
    """A new folder under `place`, removed by `close`, on collection or at exit."""

    def __init__(self, place: str | None) -> None:
        place = place or default_place()
        if is_url(place):
            uploads.check_writable(path := f"{place.rstrip('/')}/mapreduce-{new_name()}")
            self._own(path, None)
            remote.before_exit(self.close)
            return
        # Only `close` may hold the locked dir: a local would live on in a traceback.
        self._own_within(_locked_dir_in(os.path.abspath(os.path.expanduser(place))))
        try:
            LOCAL.make_folder(self.path, 0o700)
        except BaseException:
            self.close()
            raise

    def _own_within(self, locked_dir: locked_dirs.LockedDir) -> None:
        self._own(f"{locked_dir.path}/{new_name()}", locked_dir)

    def _own(self, path: str, locked_dir: locked_dirs.LockedDir | None) -> None:
        self.path, self.close = path, weakref.finalize(self, _remove, path, os.getpid(), locked_dir)

    def keep_only(self, paths: Collection[str], threads: int = 1) -> None:
        """Free every other file, those of dead workers too."""
        names = []
        with suppress(Error):  # they go with the folder, then
            names = store_of(self.path).names(self.path)
        names = [name for name in names if f"{self.path}/{name}" not in paths]
        if is_url(self.path):
            with suppress(Error):
                RemoteStore().delete_files(self.path, names)
            return
        unwanted = [f"{self.path}/{name}" for name in names if not locked_dirs.is_link(name)]
        _discard_all(unwanted, min(threads, len(unwanted)))


def _discard_all(paths: list[str], threads: int) -> None:
    def discard_some() -> None:
        with suppress(IndexError):
            while True:
                locked_dirs.discard(paths.pop())

    others = []
    with suppress(RuntimeError):  # at a limit on threads, fewer will do
        for _ in range(threads - 1):
            (thread := threading.Thread(target=discard_some)).start()
            others.append(thread)
    discard_some()
    for thread in others:
        thread.join()


def _remove(path: str, owner: int, _kept_alive: locked_dirs.LockedDir | None) -> None:
    if os.getpid() == owner:
        locked_dirs.discard(path)


def _locked_dir_in(place: str) -> locked_dirs.LockedDir:
    locked_dir = _locked_dirs.get((os.getpid(), place))
    if locked_dir is None or not os.path.isdir(locked_dir.path):
        try:
            LOCAL.make_folders(place)
            locked_dir = _locked_dirs[os.getpid(), place] = locked_dirs.LockedDir(place)
        except Error as error:
            raise Error(
                f"cannot keep scratch files in {place}: {reason_of(error)}; "
                "choose another place with --scratch"
            ) from error
    return locked_dir


def default_place() -> str:
    """Return the first usual place that is on disk: files in RAM would escape the budget."""
    places = [os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp", os.path.expanduser("~"), "."]
    usable = [place for place in places if os.path.isdir(place) and os.access(place, os.W_OK)]
    return next((place for place in usable if not machine.is_in_memory(place)), "/tmp")
