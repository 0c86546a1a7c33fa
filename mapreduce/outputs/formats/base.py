"""What an output format does, in the order in which a job asks for it.

encode    in each task that yields records: to pieces in scratch
unify     in the driver: one set of columns for all tasks' records
convert   in further tasks, if the pieces are not yet the file's bytes
frame     in the driver: the bytes before and after each file's pieces
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.record_formats import Jsonl, RecordFormat, Tsv
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.outputs.spec import OutputSpec
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.pieces import Piece, PieceWriter


class RecordFormats(NamedTuple):
    """What one kind of job yields, and its quickest way to write that with no `header`."""

    kept: type[RecordFormat] = RecordFormat  # for a `Result`
    tsv: type[RecordFormat] = Tsv
    jsonl: type[RecordFormat] = Jsonl
    records: str = "objects"  # see `TableFormat`
    names: tuple[str, ...] | None = None  # of the fields, in a format that needs names


class Encoded(NamedTuple):
    """Some of the output's records, in scratch."""

    pieces: list[Piece]
    columns: Any = None  # whatever `unify` needs to know of them
    partition: str = ""  # their folder within the output's, ending in a slash


class Encoder(NamedTuple):
    """Write records to `writer`, then call `finish`."""

    writer: RecordWriter
    finish: Callable[[], Encoded]


class OutputFormat:
    """Made once by the driver, which fails then if it cannot be written. Workers get copies."""

    libraries = 0  # the memory of what a worker has to load
    converts = False
    is_divisible = True  # several tasks may each convert some of one file

    def __init__(self, spec: OutputSpec, formats: RecordFormats) -> None:
        self.spec, self.formats = spec, formats

    def is_like(self, kept: type[RecordFormat]) -> bool:
        """Say whether a `Result`'s pieces can serve as the output's too."""
        return False

    def encoder(
        self, pieces: PieceWriter, codec: Codec, budget: Budget, second: RecordWriter | None
    ) -> Encoder:
        raise NotImplementedError

    def unify(self, columns: list[Any]) -> Any:
        """Return the columns of the whole output, given those of each `Encoded` with records."""
        raise NotImplementedError

    def convert(self, source: list[Piece], columns: Any, out: PieceWriter, budget: Budget) -> Any:
        """Write a section of one file to `out`, and return what `frame` needs to know of it."""
        raise NotImplementedError

    def frame(self, columns: Any, sections: list[Any], size: int) -> tuple[bytes, bytes]:
        """Return a file's start and end. Between them lie `size` bytes, in `sections`."""
        raise NotImplementedError
