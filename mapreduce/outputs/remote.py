"""Outputs at a URL. Objects cannot be renamed, so each kind commits in another way."""

from collections.abc import Iterable

from mapreduce.errors import Error, warn
from mapreduce.outputs.copies import Copy, RunCopies
from mapreduce.outputs.parts import Part, folders_of
from mapreduce.outputs.targets import SUCCESS, Target
from mapreduce.storage.remote import RemoteStore
from mapreduce.storage.store import Bytes, shown
from mapreduce.storage.uploads import DRAFT_PREFIX, RemoteWriter, check_writable


def open_remote(url: str) -> Target:
    return RemoteFolder(url) if url.endswith("/") else RemoteFile(url)


class RemoteFile(Target):
    """An upload, which replaces the old file only when it is finished."""

    def __init__(self, url: str) -> None:
        super().__init__(shown(url))
        check_writable(url)
        self._url, self._size = url, 0
        self._draft: RemoteWriter | None = None

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        self._size = parts[0].size
        super().write(parts, run_copies)

    def write_chunks(self, chunks: Iterable[Bytes]) -> None:
        self._draft = RemoteWriter(self._url, self._size)
        for chunk in chunks:
            self._draft.write(chunk)

    def publish(self) -> None:
        assert self._draft is not None
        self._draft.finish()

    def close(self) -> None:
        if self._draft is not None:
            self._draft.abandon()


class RemoteFolder(Target):
    """Parts go straight to their names, and `_SUCCESS` commits them."""

    has_parts = True

    def __init__(self, url: str) -> None:
        super().__init__(shown(url))
        self._store, self._url = RemoteStore(), url.rstrip("/")
        self._is_unfinished = False
        self._folders: list[str] = []
        check_writable(f"{self._url}/{SUCCESS}")
        self._check_empty()

    def _check_empty(self) -> None:
        if not all(name.startswith(DRAFT_PREFIX) for name in self._store.names(self._url)):
            raise Error(f"the output folder {self.name} is not empty; remove it, or name another")

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        self._check_empty()  # another job may have finished there meanwhile
        self._is_unfinished = True
        self._folders = folders_of(part.name for part in parts)
        self._store.make_folders(self._url, self._folders)
        run_copies([Copy(part, f"{self._url}/{part.name}", 0, self.name) for part in parts])

    def publish(self) -> None:
        Copy(Part(SUCCESS, []), f"{self._url}/{SUCCESS}", 0, self.name).run()
        self._is_unfinished = False

    def close(self) -> None:
        if not self._is_unfinished:
            return
        try:
            # `_SUCCESS` may be there though its request failed, and must not outlast a part.
            self._store.delete(f"{self._url}/{SUCCESS}")
            names = self._store.files_in(self._url)
            ours = ("part-", DRAFT_PREFIX)
            parts = [name for name in names if name.rpartition("/")[2].startswith(ours)]
            self._store.delete_files(self._url, parts)
            self._store.remove_empty_folders(self._url, self._folders)
        except Error as error:
            warn(f"{error}; unfinished parts are left behind")
