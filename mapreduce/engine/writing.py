"""The last stages of every job, which turn its records in scratch into a draft of the output."""

from itertools import chain
from typing import NamedTuple

from mapreduce.engine.driver import Driver
from mapreduce.engine.job import JobOutput
from mapreduce.engine.setup import Workers
from mapreduce.engine.stage import Stage
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.outputs.copies import Copy
from mapreduce.outputs.targets import Target
from mapreduce.shuffle.pieces import Piece, PieceWriter, batched, files_of, size_of
from mapreduce.storage.compression import compression_of


def write_draft(driver: Driver, workers: Workers, records: JobOutput, target: Target) -> int:
    """Write the draft, and return its size."""
    keeps = files_of(chain.from_iterable(chain.from_iterable(records.outputs)))
    driver.keep_only(keeps)  # the runs make room for the output
    parts, budget = [output[-1] for output in records.outputs], workers.budget
    if not records.is_one_part_each:
        pieces = list(chain.from_iterable(parts))
        size = size_of(pieces) // (4 * budget.workers)
        parts = batched(pieces, min(max(size, budget.piece), budget.task)) or [[]]
    if compression_of(name := target.name.rstrip("/")):
        packings = [_Packing(part, name) for part in parts]
        parts = driver.run(Stage("pack", pack, packings, keeps)).values

    def run_copies(copies: list[Copy]) -> None:
        driver.run(Stage("write", write, copies, keeps))

    by_workers = len(parts) > 1 and (workers.executor.is_local or target.has_parts)
    target.write(parts, run_copies if by_workers else None)
    return sum(map(size_of, parts))


class _Packing(NamedTuple):
    """Pieces to compress as the output's name asks."""

    pieces: list[Piece]
    name: str

    def __str__(self) -> str:
        return f"a part of {self.name}"

    @property
    def size(self) -> int:
        return size_of(self.pieces)

    @property
    def files(self) -> set[str]:
        return files_of(self.pieces)


def pack(context: TaskContext, packing: _Packing) -> list[Piece]:
    compression = compression_of(packing.name)
    assert compression is not None
    writer = PieceWriter(context.new_file(), context.budget.piece)
    texts = (b"".join(piece.chunks()) for piece in packing.pieces)
    for text in texts if packing.pieces else [b""]:  # an empty archive still has a member
        writer.add(compression.compress(text), 0)
    return writer.pieces


def write(context: TaskContext, copy: Copy) -> None:
    copy.run()
