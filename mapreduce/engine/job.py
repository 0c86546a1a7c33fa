"""A job: its inputs, the steps that workers run, and the order that they run in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mapreduce.engine.task import Bench, Output, Stretch
from mapreduce.inputs.windows import Cuts
from mapreduce.kernels import keys as key_codec
from mapreduce.kernels.fold import Folded
from mapreduce.kernels.forms import Form, Jsonl, Tsv
from mapreduce.kernels.records import Stream
from mapreduce.outputs.copies import Copy
from mapreduce.shuffle.pieces import Piece, PieceWriter, size_of
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Run, write_run
from mapreduce.storage.compression import compression_of
lazy from mapreduce.engine.driver import Driver


class Forms(NamedTuple):
    """How records are written: for a `Result`, and in each output format."""

    kept: type[Form] = Form
    tsv: type[Form] = Tsv
    jsonl: type[Form] = Jsonl


class Packing(NamedTuple):
    """Pieces to compress as the output's name asks."""

    pieces: list[Piece]
    name: str

    def __str__(self) -> str:
        return f"a part of {self.name}"

    @property
    def size(self) -> int:
        return size_of(self.pieces)


class Job:
    """A step is a method from a bench and a source to a small value. It runs in a worker."""

    name = "run"
    forms = Forms()
    combiner: Any = None
    cuts: Cuts | None = None  # set if the job takes bare text instead of records
    has_user_code = True
    is_light = False  # so quick that a small input is not worth starting workers for
    needs_order = True  # else a task may take its segments from anywhere in the input
    one_file_a_task = False
    one_part_a_task = False  # in an output folder
    also_reads: Sequence[str] = ()

    def drive(self, driver: Driver) -> list[Output]:
        """Run the stages, and return the output in order."""
        runs = driver.map(self.map)
        ranges = driver.shuffle(runs)
        return driver.run(self.reduce, ranges)

    def map(self, bench: Bench, stretch: Stretch) -> list[Any]:
        raise NotImplementedError

    def reduce(self, bench: Bench, keys: KeyRange) -> Output:
        raise NotImplementedError

    def merge(self, bench: Bench, keys: KeyRange) -> list[Run]:
        """Make one run of several, when there are too many to merge at once."""
        merged = self.combined(bench, bench.merge(keys))
        return write_run(merged, bench.new_file(), bench.budget.block)

    def merge_as_is(self, bench: Bench, keys: KeyRange) -> list[Run]:
        """The same, for runs that the combiner has no business with."""
        return write_run(bench.merge(keys), bench.new_file(), bench.budget.block)

    def pack(self, bench: Bench, packing: Packing) -> list[Piece]:
        compression = compression_of(packing.name)
        assert compression is not None
        writer = PieceWriter(bench.new_file(), bench.budget.piece)
        texts = (b"".join(piece.chunks()) for piece in packing.pieces)
        for text in texts if packing.pieces else [b""]:  # an empty archive still has a member
            writer.add(compression.compress(text), 0)
        return writer.pieces

    def write(self, bench: Bench, copy: Copy) -> None:
        copy.run()

    def combined(self, bench: Bench, stream: Stream, is_last: bool = False) -> Stream:
        if self.combiner is None:
            return stream
        sampler = bench.sampler(self.combiner)
        return Folded(stream, self.combiner, bench.codec, bench.draws, sampler, is_last)

    def group_of(self, key: bytes) -> bytes:
        """Return a bound near `key`, or the start of one, that splits no reducer's group."""
        return bytes(key_codec.group_of(key))

    def show_key(self, key: bytes) -> object:
        return key_codec.decode(key)
