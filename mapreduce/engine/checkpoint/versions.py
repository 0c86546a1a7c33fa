"""What a result depends on besides the job itself: the engine, Python and the libraries."""

import os
import sys
import sysconfig
import zlib
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from types import ModuleType

from mapreduce import build_stamp

_PACKAGE = os.path.dirname(build_stamp.__file__)
_STANDARD = sysconfig.get_path("stdlib")
# Read by the C library and by Python, for any code.
_SETTINGS = ("TZ", "LANG", "LC_", "PYTHONUTF8", "PYTHONOPTIMIZE")

type Stamp = tuple[int, int, int] | str | None  # of a file, or of an environment variable


def software() -> object:
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    return _engine(), sys.version, sys.flags.optimize, _distributions(), settings


@cache
def _engine() -> object:
    return sys.modules["mapreduce"].__version__, build_stamp.fingerprint(_PACKAGE)


def _distributions() -> list[tuple[str, int]]:
    """List all that is installed, since any of it may change what an import finds."""
    found = set()
    for folder in filter(os.path.isdir, sys.path):
        with suppress(PermissionError):
            for name in os.listdir(folder):
                if name.endswith((".dist-info", ".egg-info")):
                    found.add((name, _checksum(f"{folder}/{name}")))
    return sorted(found)


def _checksum(distribution: str) -> int:
    checksum = 0
    for name in ("RECORD", "METADATA", "PKG-INFO"):
        with suppress(OSError), open(f"{distribution}/{name}", "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


def stamp_of(path: str) -> Stamp:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


def imported_files(copied: Collection[str], began: int) -> dict[str, Stamp] | None:
    """Stamp the files of this worker's imports. Return None if one has changed since `began`."""
    stamps = {}
    for name, module in list(sys.modules.items()):
        if name not in copied and issubclass(type(module), ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and not _is_versioned(file):
                stamps[file] = stamp_of(file)
    is_newer = any(isinstance(stamp, tuple) and stamp[2] > began for stamp in stamps.values())
    return None if is_newer else stamps


def _is_versioned(file: str) -> bool:
    """Say whether `software` stands for the file."""
    return file.startswith(f"{_PACKAGE}/") or (
        file.startswith(f"{_STANDARD}/") and "/site-packages/" not in file
    )
