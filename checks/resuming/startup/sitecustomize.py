"""Makes every process of a job note what it has synced, in a file beside its checkpoint."""

import json
import os

from mapreduce.storage.local import LocalStore

_sync, _NOTES = LocalStore.sync, os.path.abspath("synced.jsonl")


def _sync_and_note(store: LocalStore, path: str) -> None:
    # Listed first, since a name that comes during the sync may be missed by it.
    names = store.names(path) if os.path.isdir(path) else []
    _sync(store, path)
    with open(_NOTES, "ab", buffering=0) as notes:
        notes.write(json.dumps([path, names]).encode() + b"\n")


LocalStore.sync = _sync_and_note  # type: ignore[assignment]
