"""Several renames that count as one: until the last is done, a journal lets anyone undo them.

The journal lies in a locked dir, and names paths relative to the folder that holds that dir.
"""

import os
from itertools import batched, chain

from mapreduce.resources.sizes import MIB
from mapreduce.storage import LOCAL
from mapreduce.storage.store import InputFile

_NAME = ".journal"
type Rename = tuple[str, str]


def rename_all(locked_dir: str, renames: list[Rename]) -> None:
    """Do the renames in order. If one fails, releasing the locked dir undoes the others."""
    folder = os.path.dirname(locked_dir)
    names = (os.fsencode(os.path.relpath(path, folder)) for path in chain(*renames))
    writer = LOCAL.create(f"{locked_dir}/{_NAME}", durable=True)
    try:
        writer.write(b"\0".join(names))
        writer.finish()
    finally:
        writer.abandon()
    LOCAL.sync(locked_dir)
    for source, target in renames:
        LOCAL.rename(source, target)


def unfinished(locked_dir: str) -> list[Rename]:
    """Return the journal's renames, unless there is none or the last was done."""
    if not os.path.lexists(path := f"{locked_dir}/{_NAME}"):
        return []
    names = os.fsdecode(b"".join(LOCAL.stream(InputFile(path, path, None), MIB))).split("\0")
    paths = [os.path.join(os.path.dirname(locked_dir), name) for name in names]
    # A journal that is cut short comes before any rename.
    renames = [(pair[0], pair[1]) for pair in batched(paths, 2, strict=False) if len(pair) == 2]
    return renames if renames and LOCAL.exists(renames[-1][0]) else []


def roll_back(locked_dir: str) -> None:
    """Undo unfinished renames. This can be repeated, should it fail or be killed in turn."""
    for source, target in reversed(unfinished(locked_dir)):
        if LOCAL.exists(target) and not LOCAL.exists(source):
            LOCAL.rename(target, source)
    # It must go first, or files that have been removed would seem to have been renamed.
    if os.path.lexists(path := f"{locked_dir}/{_NAME}"):
        LOCAL.delete(path)
