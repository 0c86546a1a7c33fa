"""Pieces: unsorted data in scratch, such as output, results and spooled input."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.blocks import BlockFile, read_blocks
from mapreduce.storage.store import Bytes


class Piece(NamedTuple):
    """A few neighbouring blocks of a file: the unit in which unsorted data goes to a task."""

    path: str
    start: int
    end: int
    size: int  # of its chunks
    records: int
    plain_size: int  # before an output format compressed them

    def chunks(self) -> Iterator[memoryview]:
        """Yield the bytes as they were added; each chunk is whole records."""
        return read_blocks(self.path, self.start, self.end, 2 * MIB)


class PieceWriter:
    """Appends chunks to a file, and cuts it into pieces of about `piece_size` plain bytes.

    With `next_file`, it moves on to new files as it goes, so that they can be freed one by one.
    """

    def __init__(
        self, file: BlockFile, piece_size: int, next_file: Callable[[], BlockFile] | None = None
    ) -> None:
        self.pieces: list[Piece] = []
        self.piece_size, self._file, self._next_file = piece_size, file, next_file
        self._size = 0

    @property
    def folder(self) -> str:
        """The scratch folder, which may be a URL."""
        return self._file.path.rpartition("/")[0]

    def add(self, chunk: Bytes, records: int, plain_size: int | None = None) -> None:
        if not self.pieces or self.pieces[-1].plain_size >= self.piece_size:
            self._start_piece()
        self._file.append(chunk)
        self._size += len(chunk)
        last = self.pieces[-1]
        self.pieces[-1] = Piece(
            last.path,
            last.start,
            self._file.size,
            last.size + len(chunk),
            last.records + records,
            last.plain_size + (len(chunk) if plain_size is None else plain_size),
        )

    def take(self) -> list[Piece]:
        """Return the pieces so far. Further chunks start a new list."""
        pieces, self.pieces = self.pieces, []
        return pieces

    def _start_piece(self) -> None:
        if self._next_file and self._file.size > max(self._size // 16, self.piece_size // 8):
            self._file.finish()
            self._file = self._next_file()
        self.pieces.append(Piece(self._file.path, self._file.size, self._file.size, 0, 0, 0))


class PieceInput[T](NamedTuple):
    """Pieces as a task's input, with the settings that the task needs for them."""

    description: str
    pieces: list[Piece]
    settings: T

    def __str__(self) -> str:
        return self.description

    @property
    def size(self) -> int:
        return size_of(self.pieces)

    @property
    def files(self) -> set[str]:
        return files_of(self.pieces)


def chunks_of(pieces: Iterable[Piece]) -> Iterator[memoryview]:
    for piece in pieces:
        yield from piece.chunks()


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


def files_of(pieces: Iterable[Piece]) -> set[str]:
    return {piece.path for piece in pieces}


def batched[T](
    items: Iterable[T], size: int, size_of: Callable[[T], int] = attrgetter("size")
) -> list[list[T]]:
    """Group neighbours into lists of about `size` bytes."""
    batches: list[list[T]] = []
    held = size
    for item in items:
        if held >= size:
            batches.append([])
            held = 0
        batches[-1].append(item)
        held += size_of(item)
    return batches
