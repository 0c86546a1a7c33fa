"""Where a job's output goes. Nothing is at its name until all of it is."""

import os
import stat
from contextlib import suppress

from mapreduce.outputs.targets import FileTarget, FolderTarget, Target, ThroughTarget
from mapreduce.storage.local import attempting
from mapreduce.storage.store import is_url
lazy from mapreduce.outputs.remote import open_remote

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def open_target(name: str) -> Target:
    """Return the target that `name` stands for, or fail now if it cannot be written."""
    if is_url(name):
        return open_remote(name)
    name = os.path.expanduser(name)
    if name == "-" or name.startswith(_DESCRIPTORS):
        return ThroughTarget(name)
    mode = stat.S_IFREG
    with attempting("write", name), suppress(FileNotFoundError):
        mode = os.stat(name).st_mode
    if name.endswith("/") or stat.S_ISDIR(mode):
        return FolderTarget(name)
    return FileTarget(name) if stat.S_ISREG(mode) else ThroughTarget(name)
