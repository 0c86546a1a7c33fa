"""Gives a file that never changes a second name, wherever the two lie."""

from mapreduce.resources.sizes import MIB
from mapreduce.storage import LOCAL, store_of
from mapreduce.storage.store import is_url
lazy from mapreduce.storage.remote import RemoteStore

_CHUNK = 4 * MIB


def share(source: str, target: str, size: int) -> None:
    """Link or copy `source` to `target`, in place of whatever is there."""
    if not is_url(target):
        LOCAL.delete(target)
        if not is_url(source) and LOCAL.link(source, target):
            return
    elif source.split("/")[:3] == target.split("/")[:3]:
        RemoteStore().copy(source, target)
        return
    reader, writer = store_of(source), store_of(target).create(target)
    try:
        for offset in range(0, size, _CHUNK):
            writer.write(reader.read(source, offset, min(_CHUNK, size - offset)))
        writer.finish()
    finally:
        writer.abandon()
