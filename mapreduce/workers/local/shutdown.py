"""A worker's normal exit, after which the files that the user's code left open are whole."""

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mapreduce.errors import Error
lazy from mapreduce.workers.shipping import modules

_THREAD_SECONDS = 30
_FILE = io.IOBase.__base__ or io.IOBase  # the class in C, which is quicker to test for


class Shutdown:
    """Ends a worker normally, and flushes and closes the files that the user's code left open.

    Make it before the user's code runs, so that its exit handler runs after the user's.
    """

    def __init__(self, forget_job: Callable[[], None], report: Callable[[Error], None]) -> None:
        self._forget_job, self._report = forget_job, report
        self._watchdog = threading.Timer(_THREAD_SECONDS, self._give_up_on_threads)
        self._watchdog.daemon, self._owner = True, os.getpid()
        self._preloaded = set(sys.modules)
        atexit.register(self._close_files)

    def begin(self) -> None:
        """Exit. Python first waits for the user's threads, which might never end."""
        if threading.active_count() > 1:
            self._watchdog.start()
        sys.exit()

    def _give_up_on_threads(self) -> None:
        main = threading.main_thread()
        if names := [one.name for one in threading.enumerate() if not one.daemon and one != main]:
            late = f"the thread {names[0]} still runs {_THREAD_SECONDS} s after the last task"
            self._report(Error(f"{late}; join it in the task, or make it a daemon"))

    def _close_files(self) -> None:
        """The collector would close a file before the buffer over it, and lose what that holds."""
        if os.getpid() != self._owner:
            return
        files = [one for one in gc.get_objects() if issubclass(type(one), _FILE)]
        self._forget_job()
        for name in modules.own_names():
            del sys.modules[name]
        gc.collect()  # writers such as ZipFile finish in `__del__`, and find their file open
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        for finish in ("flush", "close"):
            for file in sorted(files, key=_depth):
                self._attempt(file, finish)
        if not self._has_loaded_a_library():
            os._exit(0)  # taking the modules apart would be a quarter of a small job's time

    def _has_loaded_a_library(self) -> bool:
        """A library may have more to do as the interpreter ends."""
        packages = {name.partition(".")[0] for name in sys.modules.keys() - self._preloaded}
        return not packages <= {*sys.stdlib_module_names, "mapreduce"} or "ctypes" in packages

    def _attempt(self, file: Any, finish: str) -> None:
        try:
            if not file.closed and file.writable():
                getattr(file, finish)()
        except ValueError, AttributeError:
            pass  # it is detached, or was never opened
        except OSError as error:
            name = getattr(file, "name", "a file")
            self._report(Error(f"cannot finish writing {name}, which your code opened: {error}"))


def _depth(file: object) -> int:
    """Text lies over a compressor, which lies over a buffer, which lies over a descriptor."""
    layers = (io.TextIOBase, object, io.BufferedWriter | io.BufferedRandom, io.RawIOBase)
    return next((depth for depth in (0, 2, 3) if isinstance(file, layers[depth])), 1)
