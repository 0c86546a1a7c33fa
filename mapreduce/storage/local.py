"""Local files. Every call that opens or changes one goes through this module's `os`."""

import errno
import fcntl
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn
lazy import ctypes

from mapreduce.errors import Error, Explaining, OutputClosed
from mapreduce.kernels.memory import Mapping
from mapreduce.resources.sizes import KIB
from mapreduce.storage import finding
from mapreduce.storage.store import Bytes, InputFile, input_changed

_LEAST_MAPPING = 128 * KIB  # less is copied sooner than it is mapped
_TAIL = 4 * KIB
# Reading the tails of countless tiny files would take as long as the job, so those past this
# many go without.
_MOST_SMALL_TAILS = 256
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # Linux's
_NO_SPACE = "free some space, or choose another place with --scratch or --output"
_HINTS = {
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.EFBIG: "raise ulimit -f, or choose another place with --scratch or --output",
    errno.EMFILE: "raise ulimit -n, or use fewer --workers",
}


def failure(action: str, path: str, error: OSError) -> Error:
    if isinstance(error, BrokenPipeError):
        return OutputClosed(f"whoever was reading {path} has stopped")
    hint = _HINTS.get(error.errno or 0)
    return Error(f"cannot {action} {path}: {error.strerror or error}{f'; {hint}' if hint else ''}")


def reason_of(error: Error) -> str:
    """Return the system's words for a `failure`, without the path of a hidden file."""
    return getattr(error.__cause__, "strerror", None) or str(error)


class attempting(Explaining):
    """Turns an `OSError` into a `failure`."""

    catches = OSError

    def __init__(self, action: str, path: str) -> None:
        self._action, self._path = action, path

    def explain(self, error: OSError) -> NoReturn:
        raise failure(self._action, self._path, error) from error


class LocalWriter:
    """Writes to a descriptor, which it owns."""

    def __init__(self, descriptor: int, name: str, durable: bool = False) -> None:
        self._descriptor, self._name, self._durable = descriptor, name, durable

    def write(self, *chunks: Bytes) -> None:
        with attempting("write", self._name):
            written = os.writev(self._descriptor, chunks)
            for chunk in chunks:
                while written < len(chunk):
                    written += os.write(self._descriptor, chunk[written:])
                written -= len(chunk)

    def is_terminal(self) -> bool:
        return os.isatty(self._descriptor)

    def finish(self) -> None:
        with attempting("write", self._name):
            descriptor, self._descriptor = self._descriptor, -1
            if self._durable:
                with _closed_on_failure(descriptor):
                    os.fsync(descriptor)
            os.close(descriptor)

    def abandon(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with suppress(OSError):
                os.close(descriptor)


class LocalStore:
    """The `Store` for local files, with the locks, links and renames that a commit needs."""

    # A file that shrinks under a mapping kills the process, which only a worker can afford.
    may_map = False

    def find(self, pattern: str) -> Iterator[InputFile]:
        """A file's version is its time of change and a checksum of its tail, if it has one."""
        try:
            for number, file in enumerate(finding.find(pattern)):
                if file.size and (number < _MOST_SMALL_TAILS or file.size >= _LEAST_MAPPING):
                    file = file._replace(version=(file.version, self._tail(file)))
                yield file
        except OSError as error:
            raise failure("read", error.filename or pattern, error) from error

    def read_input(self, file: InputFile, offset: int, size: int) -> memoryview:
        try:
            status, data = self._read(file.path, offset, size)
        except OSError as error:
            raise failure("read", file.name, error) from error
        if len(data) < size or not self._still_holds(file, status):
            raise input_changed(file)
        return data

    def confirm(self, file: InputFile) -> None:
        """A mapping shows every later write to its file."""
        if self.may_map and (file.size or 0) >= _LEAST_MAPPING:
            self.read_input(file, 0, 0)

    def _still_holds(self, file: InputFile, status: os.stat_result) -> bool:
        """Say whether a file is as it was, or is a log that has only grown."""
        changed_at, tail = file.version if isinstance(file.version, tuple) else (file.version, None)
        if status.st_ino != file.identity:
            return False
        if (status.st_mtime_ns, status.st_size) == (changed_at, file.size):
            return True
        # A file that is written anew keeps its inode, and may well be longer than it was.
        return status.st_size > (file.size or 0) and (tail is None or tail == self._tail(file))

    def _tail(self, file: InputFile) -> int:
        end = file.size or 0
        with attempting("read", file.name):
            return zlib.crc32(self._read(file.path, max(end - _TAIL, 0), min(end, _TAIL))[1])

    def read(self, path: str, offset: int, size: int) -> memoryview:
        with attempting("read", path):
            _, data = self._read(path, offset, size)
        if len(data) < size:
            raise Error(f"{path} is damaged: it has been cut short")
        return data

    def _read(self, path: str, offset: int, size: int) -> tuple[os.stat_result, memoryview]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            status = os.fstat(descriptor)
            if self.may_map and size >= _LEAST_MAPPING and offset + size <= status.st_size:
                with suppress(OSError):  # some file systems cannot be mapped
                    mapped = memoryview(Mapping(descriptor, offset, size))  # type: ignore[arg-type]
                    return status, mapped
            return status, memoryview(os.pread(descriptor, size, offset))
        finally:
            os.close(descriptor)

    def stream(self, file: InputFile, size: int) -> Iterator[bytes]:
        """Yield what a pipe holds, up to `size` bytes at a time."""
        with attempting("read", file.name):
            descriptor = os.dup(0) if file.path == "-" else os.open(file.path, os.O_RDONLY)
            try:
                widen_pipe(descriptor)
                while chunk := os.read(descriptor, size):
                    yield chunk
            finally:
                os.close(descriptor)

    def create(self, path: str, durable: bool = False) -> LocalWriter:
        with attempting("create", path):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        return LocalWriter(descriptor, path, durable)

    def write_at(self, path: str, offset: int, name: str) -> LocalWriter:
        """Open a byte range of the output `name`, which other processes may be writing too."""
        with attempting("write", name):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
            with _closed_on_failure(descriptor):
                os.lseek(descriptor, offset, os.SEEK_SET)
        return LocalWriter(descriptor, name, durable=True)

    def write_through(self, path: str) -> LocalWriter:
        """Open stdout, a device or a pipe."""
        with attempting("write", path):
            if path in ("-", "/dev/stdout"):
                return LocalWriter(os.dup(1), "stdout")
            return LocalWriter(os.open(path, os.O_WRONLY | os.O_APPEND), path)

    def make_folder(self, path: str, mode: int = 0o777) -> None:
        with attempting("write in", os.path.dirname(path)):
            os.mkdir(path, mode)

    def make_folders(self, path: str) -> None:
        with attempting("create the folder", path):
            os.makedirs(path, exist_ok=True)

    def remove_if_empty(self, folder: str) -> None:
        with attempting("remove", folder):
            try:
                os.rmdir(folder)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
                    raise

    def make_link(self, path: str, target: str) -> None:
        with attempting("create", path):
            os.symlink(target, path)

    def read_link(self, path: str) -> str:
        with attempting("read", path):
            return os.readlink(path)

    def lock(self, folder: str) -> int | None:
        """Return a descriptor that holds a folder's lock, or None if it is taken or gone."""
        with attempting("lock", folder), suppress(BlockingIOError, FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            with _closed_on_failure(descriptor):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.stat(folder)  # whoever held the lock before may have removed it
            return descriptor
        return None

    def is_own(self, path: str) -> bool:
        with attempting("read", path):
            return os.lstat(path).st_uid == os.geteuid()

    def publish(self, draft: str, path: str) -> None:
        """Rename `draft` to `path`, keeping the mode and, if allowed, owner of what it replaces."""
        with attempting("write", path):
            _copy_access(path, draft)
        self.rename(draft, path)

    def rename(self, source: str, target: str) -> None:
        with attempting("write", target):
            os.rename(source, target)

    def exchange(self, draft: str, path: str) -> None:
        """Like `publish`, but swap the two in one step. Only Linux can, and not on NFS."""
        with attempting("replace", path):
            if (rename := getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)) is None:
                raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
            _copy_access(path, draft)
            if rename(
                _AT_FDCWD, os.fsencode(draft), _AT_FDCWD, os.fsencode(path), _RENAME_EXCHANGE
            ):
                raise OSError(number := ctypes.get_errno(), os.strerror(number))

    def exists(self, path: str) -> bool:
        """Unlike `os.path.lexists`, fail if there is no telling."""
        with attempting("read", path), suppress(FileNotFoundError):
            return bool(os.lstat(path))
        return False

    def is_folder(self, path: str) -> bool:
        with attempting("read", path):
            return stat.S_ISDIR(os.lstat(path).st_mode)

    def sync(self, path: str) -> None:
        """Make a file, or a folder's list of names, outlast a power cut."""
        with attempting("sync", path):
            descriptor = os.open(path, os.O_RDONLY)
        LocalWriter(descriptor, path, durable=True).finish()

    def link(self, source: str, target: str) -> bool:
        """Make a hard link, unless the two are on different file systems or theirs has none."""
        with suppress(OSError):
            os.link(source, target)
            return True
        return False

    def size(self, path: str) -> int:
        with attempting("read", path):
            return os.stat(path).st_size

    def names(self, folder: str) -> list[str]:
        with attempting("list", folder):
            return os.listdir(folder)

    def delete(self, path: str) -> None:
        with attempting("remove", path), suppress(FileNotFoundError):
            if not stat.S_ISDIR(os.lstat(path).st_mode):
                return os.unlink(path)
            for name in os.listdir(path):
                self.delete(f"{path}/{name}")
            os.rmdir(path)


def _copy_access(path: str, draft: str) -> None:
    with suppress(FileNotFoundError):
        replaced = os.stat(path)
        for owner in ((-1, replaced.st_gid), (replaced.st_uid, -1)):
            with suppress(OSError):  # anyone may keep a group, but only root a user
                os.chown(draft, *owner)
        os.chmod(draft, stat.S_IMODE(replaced.st_mode))


def missing_folders(folder: str) -> list[str]:
    """Return those of an absolute path and its parents that do not exist, outermost first."""
    return [] if os.path.lexists(folder) else [*missing_folders(os.path.dirname(folder)), folder]


def reserve_standard_streams() -> None:
    """Keep files and pipes off the numbers of closed streams. Using such a stream still fails."""
    for descriptor, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            fcntl.fcntl(descriptor, fcntl.F_GETFD)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)


def widen_pipe(descriptor: int) -> None:
    """Ask for a pipe that holds more, so that its two ends wake each other less often."""
    with suppress(OSError, AttributeError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1024 * KIB)


@contextmanager
def _closed_on_failure(descriptor: int) -> Iterator[None]:
    try:
        yield
    except BaseException:
        os.close(descriptor)
        raise
