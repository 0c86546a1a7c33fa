"""Chooses the kind of target that an output's name stands for."""

import os
import stat
from contextlib import suppress

from mapreduce.errors import UsageError
from mapreduce.outputs.spec import OutputSpec
from mapreduce.outputs.targets import FileTarget, Target, ThroughTarget
from mapreduce.storage.local import attempting
from mapreduce.storage.store import is_url
lazy from mapreduce.outputs.folder import FolderTarget
lazy from mapreduce.outputs.remote import open_remote

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def open_target(spec: OutputSpec) -> Target:
    """Return the target that `spec` names, or fail now if it cannot be written."""
    target = _open(spec.name, spec.overwrite)
    if spec.part_size and not target.has_parts:
        target.close()
        raise UsageError(f"part_size needs an output folder; end {target.name} with /")
    return target


def _open(name: str, overwrite: bool) -> Target:
    if is_url(name):
        return open_remote(name, overwrite)
    name = os.path.expanduser(name)
    if name == "-" or name.startswith(_DESCRIPTORS):
        return ThroughTarget(name)
    mode = stat.S_IFREG
    with attempting("write", name), suppress(FileNotFoundError):
        mode = os.stat(name).st_mode
    if name.endswith("/") or stat.S_ISDIR(mode):
        return FolderTarget(name, overwrite)
    return FileTarget(name) if stat.S_ISREG(mode) else ThroughTarget(name)
