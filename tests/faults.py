"""What the tests of failure share: jobs that can be caught in the act, and a failing disk."""

import ctypes
import errno
import os
import resource
import sys
import textwrap
from contextlib import contextmanager
from subprocess import PIPE
from unittest import mock

from benchmarks.processes import processes_of, started
from checks import watching
from mapreduce.storage import local

PREVIOUS = b"the previous output\n"
_PRELUDE = """
import os, pathlib, signal, sys, time
import mapreduce as mr

def stall(*_):
    pathlib.Path(f"stalled-{os.getpid()}").touch()
    sum(range(10**15))  # in compiled code, which holds the GIL and runs no signal handler
"""


def script(source):
    return [sys.executable, "-c", _PRELUDE + textwrap.dedent(source)]


@contextmanager
def stalled(command, folder, count=1):
    """Start a job, and wait until `count` of its processes have called `stall`."""
    with started(command, cwd=folder, stdin=PIPE, stderr=PIPE) as job:
        watching.wait_until(
            lambda: len(list(folder.glob("stalled-*"))) >= count or job.poll() is not None,
            "the job to stall",
        )
        assert job.poll() is None, job.stderr.read()
        yield job


def assert_ends_soon(job):
    watching.wait_until(lambda: not processes_of(job), "every process to end", 2)


def is_first_time(path):
    """Say yes once, among all processes."""
    try:
        os.mkdir(path)
    except FileExistsError:
        return False
    return True


def limited(limit, value):
    """Return a `preexec_fn` that does what `ulimit` does."""
    return lambda: resource.setrlimit(limit, (value, value))


def obey_permissions():
    """A `preexec_fn` after which root, too, is bound by the modes of files."""
    drop_capability, override_modes = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_capability, override_modes, 0, 0, 0) == 0


class Disk:
    """Stands in for `os` in the storage layer, and calls `before(name, *arguments)` first."""

    def __init__(self, before):
        self._before = before

    def __getattr__(self, name):
        original = getattr(os, name)
        if not callable(original) or name == "geteuid":
            return original

        def call(*arguments, **options):
            try:
                self._before(name, *arguments)
            except OSError:
                if name == "close":  # which frees the descriptor even when it fails
                    original(*arguments)
                raise
            return original(*arguments, **options)

        return call


def disk(before):
    return mock.patch.object(local, "os", Disk(before))


def disk_full():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
