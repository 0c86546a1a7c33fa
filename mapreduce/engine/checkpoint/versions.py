"""What a result depends on besides the job itself: the engine, Python and the libraries."""

import os
import sys
import sysconfig
import zlib
from collections.abc import Collection
from contextlib import suppress
from types import ModuleType

from mapreduce import build_stamp

_PACKAGE = os.path.dirname(build_stamp.__file__)
_STANDARD = sysconfig.get_path("stdlib")
# Read by the C library and by Python, for any code.
_SETTINGS = ("TZ", "LANG", "LC_", "PYTHONUTF8", "PYTHONOPTIMIZE")
# These differ from one terminal or run to the next, and are taken to decide nothing.
_OF_THE_TERMINAL = (
    *("OLDPWD", "SHLVL", "TERM", "COLORTERM", "COLUMNS", "LINES", "WINDOWID", "STY", "GPG_TTY"),
    *("SSH_", "TMUX", "XDG_SESSION", "DBUS_", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_"),
    *("ITERM_", "KITTY_", "GNOME_TERMINAL", "VSCODE_", "WT_SESSION", "_"),
)

type Stamp = tuple[int, int, int] | None


def software() -> object:
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    engine = sys.modules["mapreduce"].__version__, build_stamp.fingerprint(_PACKAGE)
    return engine, sys.version, sys.flags.optimize, _distributions(), settings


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


def environment(variables: Collection[tuple[str, str]], named: Collection[str]) -> object:
    """Return the variables that may matter to code that reads some, and has the strings `named`."""
    return sorted(
        (name, value)
        for name, value in variables
        if name in named or not name.startswith(_OF_THE_TERMINAL)
    )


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
    return None if any(stamp and stamp[2] > began for stamp in stamps.values()) else stamps


def _is_versioned(file: str) -> bool:
    """Say whether `software` stands for the file."""
    return file.startswith(f"{_PACKAGE}/") or (
        file.startswith(f"{_STANDARD}/") and "/site-packages/" not in file
    )
