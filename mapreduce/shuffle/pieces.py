"""Pieces: unsorted data in scratch, such as output, results and spooled input."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.blocks import BlockFile, read_blocks
from mapreduce.storage.store import Bytes


class Piece(NamedTuple):
    """A few neighbouring blocks of a file: the unit in which unsorted data goes to a task."""

    path: str
    start: int
    end: int
    size: int  # before compression
    records: int

    def chunks(self) -> Iterator[memoryview]:
        """Yield the bytes as they were added; each chunk is whole records."""
        return read_blocks(self.path, self.start, self.end, 2 * MIB)


class PieceWriter:
    """Appends chunks to a file, and cuts it into pieces of about `piece_size` bytes."""

    def __init__(self, file: BlockFile, piece_size: int) -> None:
        self.pieces: list[Piece] = []
        self._file, self._piece_size = file, piece_size

    def add(self, chunk: Bytes, records: int) -> None:
        file = self._file
        if not self.pieces or self.pieces[-1].size >= self._piece_size:
            self.pieces.append(Piece(file.path, file.size, file.size, 0, 0))
        file.append(chunk)
        last = self.pieces[-1]
        self.pieces[-1] = Piece(
            file.path, last.start, file.size, last.size + len(chunk), last.records + records
        )


def chunks_of(pieces: Iterable[Piece]) -> Iterator[memoryview]:
    for piece in pieces:
        yield from piece.chunks()


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


def files_of(pieces: Iterable[Piece]) -> set[str]:
    return {piece.path for piece in pieces}


def batched(pieces: Iterable[Piece], size: int) -> list[list[Piece]]:
    """Group neighbours into lists of about `size` bytes."""
    batches: list[list[Piece]] = []
    held = size
    for piece in pieces:
        if held >= size:
            batches.append([])
            held = 0
        batches[-1].append(piece)
        held += piece.size
    return batches
