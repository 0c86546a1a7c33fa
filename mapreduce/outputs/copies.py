"""The tasks that move finished pieces from scratch into the output."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import batched as in_groups
from typing import NamedTuple

from mapreduce.outputs.parts import Part
from mapreduce.shuffle.pieces import batched, files_of
from mapreduce.storage import LOCAL
from mapreduce.storage.local import LocalWriter
from mapreduce.storage.store import Bytes, Writer, is_url
lazy from mapreduce.outputs.syncing import AT_ONCE, sync_all
lazy from mapreduce.storage.uploads import RemoteWriter


class Copy(NamedTuple):
    """Some or all of a part, and its place in a file."""

    part: Part
    path: str
    offset: int
    name: str  # of the output, for messages

    def __str__(self) -> str:
        return f"{self.name}, from byte {self.offset}"

    @property
    def size(self) -> int:
        return self.part.size

    @property
    def files(self) -> set[str]:
        return files_of(self.part.pieces)

    def run(self) -> None:
        """Write the bytes. A retry writes the same ones to the same place."""
        writer: Writer
        if is_url(self.path):
            writer = RemoteWriter(self.path, self.size)
        else:
            writer = LOCAL.write_at(self.path, self.offset, self.name)
        write_all(writer, self.part.chunks())

    def split(self, size: int) -> Iterator[Copy]:
        """Yield copies of about `size` bytes that together do this one. A URL takes only one."""
        if is_url(self.path) or len(groups := batched(self.part.pieces, size)) < 2:
            yield self
            return
        offset = self.offset
        for pieces in groups:
            start = self.part.start if pieces is groups[0] else b""
            part = Part(self.part.name, pieces, start, self.part.end * (pieces is groups[-1]))
            yield self._replace(part=part, offset=offset)
            offset += part.size


RunCopies = Callable[[list[Copy]], object]


def run_all(copies: list[Copy]) -> None:
    """Do the copies in turn, but sync local files in groups."""
    for copy in copies:
        if is_url(copy.path):
            copy.run()
    for group in in_groups((c for c in copies if not is_url(c.path)), AT_ONCE, strict=False):
        with ExitStack() as opened:
            writers = []
            for copy in group:
                writers.append(writer := LOCAL.write_at(copy.path, copy.offset, copy.name))
                opened.callback(writer.abandon)
                for chunk in copy.part.chunks():
                    writer.write(chunk)
            sync_all(LocalWriter.finish, writers)


def write_all(writer: Writer, chunks: Iterable[Bytes]) -> None:
    try:
        for chunk in chunks:
            writer.write(chunk)
        writer.finish()
    finally:
        writer.abandon()
