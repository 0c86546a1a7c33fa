"""The tasks that move finished pieces from scratch into the output."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from mapreduce.shuffle.pieces import Piece, chunks_of, files_of, size_of
from mapreduce.storage import LOCAL, store_of
from mapreduce.storage.store import Bytes, Writer, is_url


class Copy(NamedTuple):
    """Pieces, and their place in a file."""

    pieces: list[Piece]
    path: str
    offset: int
    name: str  # of the output, for messages

    def __str__(self) -> str:
        return f"{self.name}, from byte {self.offset}"

    @property
    def size(self) -> int:
        return size_of(self.pieces)

    @property
    def files(self) -> set[str]:
        return files_of(self.pieces)

    def run(self) -> None:
        """Write the pieces. A retry writes the same bytes to the same place."""
        if is_url(self.path):
            writer = store_of(self.path).create(self.path)
        else:
            writer = LOCAL.write_at(self.path, self.offset, self.name)
        write_all(writer, chunks_of(self.pieces))


RunCopies = Callable[[list[Copy]], object]


def write_all(writer: Writer, chunks: Iterable[Bytes]) -> None:
    try:
        for chunk in chunks:
            writer.write(chunk)
        writer.finish()
    finally:
        writer.abandon()
