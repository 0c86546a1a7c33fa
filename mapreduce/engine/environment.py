"""Which environment variables a result depends on.

All of them would be safe, but a job that a scheduler starts again would then reuse nothing. So a
worker notes those that are read, also by libraries, and a checkpoint stamps them like imports.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from xxhash import xxh3_128_hexdigest

# These differ from one terminal or run to the next, and are taken to decide nothing.
_OF_THE_TERMINAL = (
    *("OLDPWD", "SHLVL", "TERM", "COLORTERM", "COLUMNS", "LINES", "WINDOWID", "STY", "GPG_TTY"),
    *("SSH_", "TMUX", "XDG_SESSION", "DBUS_", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_"),
    *("ITERM_", "KITTY_", "GNOME_TERMINAL", "VSCODE_", "WT_SESSION"),
)
_PREFIX = "$"  # tells a variable from a file
_ALL = "$="  # no variable has this name
_read: set[str] = set()


def relevant(variables: Mapping[str, str], named: Collection[str] = ()) -> list[tuple[str, str]]:
    """Return the variables that may matter to code that reads some, and has the strings `named`."""
    return sorted(item for item in variables.items() if item[0] in named or _matters(item[0]))


def _matters(name: str) -> bool:
    # Workers have a hash seed of their own, and the shell puts its last command in `_`.
    return name not in ("_", "PYTHONHASHSEED") and not name.startswith(_OF_THE_TERMINAL)


def stamps() -> dict[str, str]:
    """Stamp the driver's variables. Their values may be secret, so only digests are kept."""
    variables = relevant(os.environ)
    values = {_PREFIX + name: value for name, value in variables} | {_ALL: repr(variables)}
    return {name: xxh3_128_hexdigest(ascii(value).encode()) for name, value in values.items()}


def is_variable(name: str) -> bool:
    return name.startswith(_PREFIX)


def read_so_far() -> list[str]:
    """In the driver, which is not watched, any variable may have been read."""
    return list(_read) if isinstance(os.environ, _Watched) else [_ALL]


class Watch:
    """Unpickling it makes a worker note which variables are read from then on."""

    def __reduce__(self) -> Any:
        return _watch, ()


def _watch() -> None:
    os.environ.__class__ = os.environb.__class__ = _Watched


class _Watched(os._Environ[Any]):
    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, str | bytes):
            _read.add(_PREFIX + os.fsdecode(name))
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[Any]:
        _read.add(_ALL)
        return super().__iter__()
