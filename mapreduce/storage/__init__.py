"""Files, wherever they are. A store sees only paths and bytes, and fails with an `mr.Error`."""

from mapreduce.storage.local import LocalStore
from mapreduce.storage.store import MEMBER_PATH, Store, is_url
lazy from mapreduce.storage.members import MEMBERS
lazy from mapreduce.storage.remote import RemoteStore

LOCAL = LocalStore()


def store_of(path: str) -> Store:
    if path == MEMBER_PATH:
        return MEMBERS  # type: ignore[return-value]  # members are only ever inputs
    if not is_url(path):
        return LOCAL
    return RemoteStore()
