"""Outputs at a URL. Objects cannot be renamed, so each kind commits in another way."""

from collections.abc import Iterable
from contextlib import suppress

from mapreduce.errors import Error, warn
from mapreduce.outputs.copies import Copy, RunCopies
from mapreduce.outputs.earlier import SUCCESS, check_replaceable
from mapreduce.outputs.parts import Part, folders_of
from mapreduce.outputs.targets import Target
from mapreduce.storage.remote import RemoteStore
from mapreduce.storage.store import Bytes, new_name, shown
from mapreduce.storage.uploads import DRAFT_PREFIX, RemoteWriter, check_writable


def open_remote(url: str, overwrite: bool) -> Target:
    return RemoteFolder(url, overwrite) if url.endswith("/") else RemoteFile(url)


class RemoteTarget(Target):
    """Checks that `file` can be written, and unless it is, removes the folders made for it."""

    def __init__(self, url: str, file: str) -> None:
        super().__init__(shown(url))
        self._store = RemoteStore()
        self._made = self._store.missing_folders(file)
        try:
            check_writable(file)
        except BaseException:
            RemoteTarget.close(self)
            raise

    def close(self) -> None:
        with suppress(Error):
            for folder in self._made:
                self._store.remove_empty_folders(folder, [""])


class RemoteFile(RemoteTarget):
    """An upload, which replaces the old file only when it is finished."""

    def __init__(self, url: str) -> None:
        super().__init__(url, url)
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
        self._made = []

    def close(self) -> None:
        if self._draft is not None:
            self._draft.abandon()
        super().close()


class RemoteFolder(RemoteTarget):
    """Parts go to their names, or first to a draft if they replace others. `_SUCCESS` commits."""

    has_parts = True

    def __init__(self, url: str, overwrite: bool) -> None:
        self._url, self._overwrite = url.rstrip("/"), overwrite
        super().__init__(url, f"{self._url}/{SUCCESS}")
        self._draft: str | None = None  # the folder to clear if the job fails
        self._names: list[str] = []
        self._earlier(self._store.files_in(self._url))

    def _earlier(self, files: list[str]) -> list[str]:
        held = (name for name in files if f"/{DRAFT_PREFIX}" not in f"/{name}")
        return check_replaceable(self.name, held, self._overwrite)

    def write(self, parts: list[Part], run_copies: RunCopies) -> None:
        # Another job may have finished there meanwhile.
        replaces = self._earlier(self._store.files_in(self._url))
        self._draft = f"{self._url}/{DRAFT_PREFIX}{new_name()}" if replaces else self._url
        self._names = [part.name for part in parts]
        self._store.make_folders(self._draft, ["", *folders_of(self._names)])
        run_copies([Copy(part, f"{self._draft}/{part.name}", 0, self.name) for part in parts])

    def publish(self) -> None:
        assert self._draft is not None
        if self._draft == self._url:
            self._mark()
            self._draft = None
        else:
            self._replace(self._draft)
        self._made = []

    def _mark(self) -> None:
        Copy(Part(SUCCESS, []), f"{self._url}/{SUCCESS}", 0, self.name).run()

    def _replace(self, draft: str) -> None:
        files = self._store.files_in(self._url)
        earlier = self._earlier(files)
        if not {f"{draft.rpartition('/')[2]}/{name}" for name in self._names} <= set(files):
            raise Error(f"new parts have gone from {self.name}; is another job writing there?")
        stale = sorted(set(earlier) - {SUCCESS, *self._names})
        if SUCCESS in earlier:
            self._store.delete_files(self._url, [SUCCESS])
        self._draft = None  # the old output is no more, so a failure must leave the new parts
        try:
            self._store.make_folders(self._url, folders_of(self._names))
            self._store.put_in_place(draft, self._url, self._names)
            self._store.delete_files(self._url, stale)
            self._mark()
        except Error as error:
            raise Error(
                f"{error}; {self.name} is partly replaced and has no {SUCCESS}: run the job "
                f"again, or take the remaining new parts from {shown(draft)}/"
            ) from error
        try:  # drafts that killed jobs left go too
            drafts = {name.partition("/")[0] for name in files if name.startswith(DRAFT_PREFIX)}
            for name in drafts:
                self._store.delete(f"{self._url}/{name}")
            self._store.remove_empty_folders(self._url, folders_of(stale))
        except Error as error:
            warn(f"{error}; it is left behind")

    def close(self) -> None:
        try:
            if self._draft == self._url:
                self._remove_parts()
            elif self._draft is not None:
                self._store.delete(self._draft)
        except Error as error:
            warn(f"{error}; unfinished parts are left behind")
        super().close()

    def _remove_parts(self) -> None:
        # `_SUCCESS` may be there though its request failed, and must not outlast a part.
        self._store.delete(f"{self._url}/{SUCCESS}")
        ours, files = set(self._names), self._store.files_in(self._url)
        parts = [name for name in files if name in ours or f"/{DRAFT_PREFIX}" in f"/{name}"]
        self._store.delete_files(self._url, parts)
        self._store.remove_empty_folders(self._url, folders_of(self._names))
