"""Local files. Every call that reads or changes one goes through this module's `os`."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mapreduce.errors import Error, OutputClosed
from mapreduce.kernels.memory import Mapping
from mapreduce.sizes import KIB
from mapreduce.storage import finding
from mapreduce.storage.store import Bytes, InputFile

_LEAST_MAPPING = 128 * KIB  # less is copied sooner than it is mapped
_HINTS = {
    errno.ENOSPC: "free some space, or choose another place with --scratch or --output",
    errno.EDQUOT: "free some space, or choose another place with --scratch or --output",
    errno.EMFILE: "raise ulimit -n, or use fewer --workers",
}


def failure(action: str, path: str, error: OSError) -> Error:
    if isinstance(error, BrokenPipeError):
        return OutputClosed(f"whoever was reading {path} has stopped")
    hint = _HINTS.get(error.errno or 0)
    return Error(f"cannot {action} {path}: {error.strerror or error}{f'; {hint}' if hint else ''}")


@contextmanager
def attempting(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(action, path, error) from error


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
            if self._durable:
                os.fsync(self._descriptor)
            descriptor, self._descriptor = self._descriptor, -1
            os.close(descriptor)

    def abandon(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with suppress(OSError):
                os.close(descriptor)


class LocalStore:
    # A file that shrinks under a mapping kills the process, which only a worker can afford.
    may_map = False

    def find(self, pattern: str) -> Iterator[InputFile]:
        try:
            yield from finding.find(pattern)
        except OSError as error:
            raise failure("read", error.filename or pattern, error) from error

    def read_input(self, file: InputFile, offset: int, size: int) -> memoryview:
        try:
            status, data = self._read(file.path, offset, size)
        except OSError as error:
            raise failure("read", file.name, error) from error
        # A file that has only grown is a log, and is read to the size that it had.
        if len(data) < size or status.st_ino != file.identity:
            raise _changed(file)
        if status.st_mtime_ns != file.version and status.st_size <= (file.size or 0):
            raise _changed(file)
        return data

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
                    return status, memoryview(Mapping(descriptor, offset, size))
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

    def create(self, path: str) -> LocalWriter:
        with attempting("create", path):
            return LocalWriter(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), path)

    def write_at(self, path: str, offset: int, name: str) -> LocalWriter:
        """Open a stretch of the output `name`, which other processes may be writing too."""
        with attempting("write", name):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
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

    def publish(self, draft: str, path: str) -> None:
        """Rename `draft` to `path`, keeping the mode and, if allowed, owner of what it replaces."""
        with attempting("write", path):
            with suppress(FileNotFoundError):
                replaced = os.stat(path)
                with suppress(PermissionError):
                    os.chown(draft, replaced.st_uid, replaced.st_gid)
                os.chmod(draft, stat.S_IMODE(replaced.st_mode))
            os.rename(draft, path)

    def sync_folder(self, folder: str) -> None:
        with attempting("sync", folder):
            descriptor = os.open(folder, os.O_RDONLY)
        LocalWriter(descriptor, folder, durable=True).finish()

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


def widen_pipe(descriptor: int) -> None:
    """Ask for a pipe that holds more, so that its two ends wake each other less often."""
    import fcntl

    with suppress(OSError, AttributeError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1024 * KIB)


def _changed(file: InputFile) -> Error:
    return Error(f"input changed while the job was reading it: {file.name}; run the job again")
