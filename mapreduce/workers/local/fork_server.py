"""A clean process, with the engine loaded and a fixed hash seed, that forks each job's workers.

A worker is then ready in a millisecond, and holds nothing of an earlier job or of the driver.
"""

import gc
import os
import signal
import socket
import struct
import sys
import threading
import weakref
from contextlib import suppress
from itertools import count
lazy import subprocess

Pipes = tuple[int, int, int]  # the arguments of `serve.main`

_PROGRAM = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[2:]; import mapreduce.jobs.run; "
    "from mapreduce.workers.local import fork_server, serve, shutdown; "
    "from mapreduce.workers.shipping import generators, modules, rebuild; "
    "serve.main(*fork_server.serve(int(sys.argv[1])))"
)
# NumPy's idle threads would spin for a while in every worker, on cores that the others need.
_UNLESS_SET = {"OPENBLAS_THREAD_TIMEOUT": "16"}
_MESSAGE = struct.Struct("qq")  # a request's number, and a process id or an exit status
_running: list[ForkServer] = []  # at most one
_all: weakref.WeakSet[ForkServer] = weakref.WeakSet()


class ForkServer:
    """The driver's handle on a fork server, which ends with this object or with the driver."""

    def __init__(self) -> None:
        self.inherited_state = _inherited_state()
        self._lock, self._numbers = threading.Lock(), count()
        self._socket, theirs = socket.socketpair()
        with theirs:
            flags = ["-O"] * sys.flags.optimize
            self._process = subprocess.Popen(
                [sys.executable, *flags, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env=_UNLESS_SET | _environment(),
            )
        weakref.finalize(self, _stop, self._socket, self._process, os.getpid())
        _all.add(self)

    def fork(self, pipes: Pipes) -> int | None:
        """Return a new worker's process id, or None if the server has died."""
        if (pid := self._ask(0, pipes)) is not None and pid < 0:
            raise OSError(-pid, os.strerror(-pid))
        return pid

    def wait(self, pid: int | None) -> int:
        """Return a worker's exit status, or the server's own if it has died."""
        status = self._ask(pid, ()) if pid else None
        return self._process.wait() if status is None else status

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def _ask(self, pid: int, pipes: Pipes | tuple[()]) -> int | None:
        with self._lock, suppress(ConnectionError):
            number = next(self._numbers)
            socket.send_fds(self._socket, [_MESSAGE.pack(number, pid)], pipes)
            # A request that a signal cut short has left its answer.
            while reply := self._socket.recv(_MESSAGE.size):
                if (answer := _MESSAGE.unpack(reply))[0] == number:
                    return int(answer[1])
        self._process.wait()
        return None


def current() -> ForkServer:
    """Return a server whose workers would inherit what a child of this process would."""
    for server in _running[:]:
        if server.inherited_state == _inherited_state() and not server.has_ended():
            return server
    _running[:] = [server := ForkServer()]
    return server


def release() -> None:
    """Let the server end, once no other job uses it."""
    _running.clear()


def _environment() -> dict[str, str]:
    environment = os.environ | {"PYTHONHASHSEED": "0"}
    # Dask's nanny sets this, in a `LocalCluster`'s driver too. It makes large buffers slow.
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    return environment


def _inherited_state() -> object:
    places: list[object] = []
    for place in (".", 1, 2):
        with suppress(OSError):
            status = os.stat(place)
            places.append((status.st_dev, status.st_ino))
    return places, list(sys.path), dict(os.environ)


def _stop(connection: socket.socket, process: subprocess.Popen[bytes], owner: int) -> None:
    connection.close()
    if os.getpid() == owner:
        process.kill()
        process.wait()


def _disown_all() -> None:
    for server in _all:
        server._socket.close()
    release()


def serve(descriptor: int) -> list[int]:
    """Answer the driver until it goes. This returns only in a new worker, with its pipes."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # the driver may ignore it
    gc.freeze()  # so that workers do not touch, and so copy, the pages of the imports
    with socket.socket(fileno=descriptor) as driver, suppress(ConnectionError):
        while (message := socket.recv_fds(driver, _MESSAGE.size, 3))[0]:
            (number, pid), pipes = _MESSAGE.unpack(message[0]), message[1]
            if pid:
                answer = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            elif not (answer := _fork()):
                return pipes
            for pipe in pipes:
                os.close(pipe)
            driver.send(_MESSAGE.pack(number, answer))
    os._exit(0)


def _fork() -> int:
    try:
        pid = os.fork()
    except OSError as error:
        return -(error.errno or 1)
    with suppress(OSError):  # both do it, since either may run first
        os.setpgid(pid, pid)
    return pid


os.register_at_fork(after_in_child=_disown_all)
