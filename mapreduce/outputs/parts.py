"""Parts: the files of an output, and which pieces go in each."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from mapreduce.outputs.formats.base import Encoded
from mapreduce.shuffle.pieces import Piece, batched, chunks_of, size_of
from mapreduce.storage.store import Bytes


class Part(NamedTuple):
    """One file's bytes. An output that is no folder has a single part."""

    name: str  # within the output folder; it may hold slashes
    pieces: list[Piece]
    start: bytes = b""
    end: bytes = b""

    @property
    def size(self) -> int:
        return len(self.start) + size_of(self.pieces) + len(self.end)

    def chunks(self) -> Iterator[Bytes]:
        return filter(None, chain([self.start], chunks_of(self.pieces), [self.end]))


def folders_of(names: Iterable[str]) -> list[str]:
    """Return every folder that these relative names lie in, each before those inside it."""
    folders = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return sorted(folders)


def divide(encoded: list[Encoded], size: int | None, extensions: str) -> list[Part]:
    """Make parts of about `size` bytes before compression, or with no size, one of each item."""
    parts = []
    for folder, items in groupby(encoded, attrgetter("partition")):
        groups = [item.pieces for item in items]
        if size is not None:
            groups = batched(chain.from_iterable(groups), size, attrgetter("plain_size")) or [[]]
        digits = max(len(str(len(groups) - 1)), 5)
        for number, pieces in enumerate(groups):
            parts.append(Part(f"{folder}part-{number:0{digits}}{extensions}", pieces))
    return parts
