"""Where a job's output goes. Nothing is at its name until all of it is."""

import os
import stat

from mapreduce.outputs.targets import FileTarget, FolderTarget, Target, ThroughTarget
from mapreduce.storage.store import is_url

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def open_target(name: str) -> Target:
    """Return the target that `name` stands for, or fail now if it cannot be written."""
    if is_url(name):
        from mapreduce.outputs.remote import open_remote

        return open_remote(name)
    name = os.path.expanduser(name)
    if name == "-" or name.startswith(_DESCRIPTORS):
        return ThroughTarget(name)
    if name.endswith("/") or os.path.isdir(name):
        return FolderTarget(name)
    if os.path.exists(name) and not stat.S_ISREG(os.stat(name).st_mode):
        return ThroughTarget(name)
    return FileTarget(name)
