"""Plans: how the driver hands a source out to map tasks, in input order."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

from xxhash import xxh3_128

from mapreduce.callbacks import task_state
from mapreduce.callbacks.user_errors import raise_at
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.segments import Segment, Stored
from mapreduce.inputs.skips import Skips
from mapreduce.inputs.spans import Coverage
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.record_formats import RecordFormat
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import Piece, PieceWriter, chunks_of, size_of
from mapreduce.storage import locked_dirs
from mapreduce.storage.store import Bytes, InputFile

MOST_SEGMENTS = 2048  # handed to a task at once
_LEAST_LEFT = 0.01  # of a resumed input, since what is covered is only an estimate


class InputNeeds(NamedTuple):
    """How a job's map step needs its input to be cut up and handed out."""

    cuts: Cuts | None = None  # set if it takes bare text, and not records
    is_ordered: bool = True  # else a task may take its segments from anywhere in the input
    is_light: bool = False  # it is so quick that a small input is not worth starting workers for
    one_file_a_task: bool = False


class Planning(NamedTuple):
    """What a plan needs to know of the running job."""

    budget: Budget
    needs: InputNeeds
    codec: Codec
    new_file: Callable[[], BlockFile]
    may_spool_files: bool  # on a cluster, data must not flow through the driver

    @property
    def largest_spool(self) -> int:
        return self.budget.task // 8 if self.needs.is_ordered else self.budget.piece


class Plan:
    """Hands out a source's segments, from first to last."""

    size: int | None = None  # bytes, if that is known beforehand
    cost = 0  # of the whole, as if it were so many bytes of plain text
    libraries = 0
    skip_bad = 0  # how many malformed records may pass
    has_large_windows = False
    is_plain_text = False  # in local files, and not countless small ones
    batch_size: int | None = None  # if tasks gather the records into lists
    patterns: Sequence[str] = ()  # that name its files
    _segments: Iterator[Segment]
    _coverage: Coverage | None = None  # what a checkpoint has done already

    def settings(self) -> object:
        """Return what, besides the input itself, decides its records."""
        return None

    @property
    def identity(self) -> str | None:
        """A digest that changes whenever the input does, or None if there is no telling."""
        raise NotImplementedError

    def numbers(self) -> dict[str | None, int]:
        """Return the number of each of the input's units."""
        return {self.identity: 0}

    def resume(self, coverage: Coverage, size: int) -> None:
        """Give each segment its unit, and leave out what is covered: about `size` bytes."""
        self._coverage = coverage
        self.rewind()
        self._segments = self._uncovered(self._segments, coverage)
        if self.size:
            self.cost = int(self.cost * max(1 - size / self.size, _LEAST_LEFT))

    def _uncovered(self, segments: Iterator[Segment], coverage: Coverage) -> Iterator[Segment]:
        for segment in segments:
            gaps = [segment.between(*gap) for gap in coverage.gaps(segment.span)]
            yield from (gap.tied() for gap in gaps[:-1])
            yield from gaps[-1:]
            if not gaps and (path := self.spool_file(segment)):
                locked_dirs.discard(path)

    def files(self) -> Iterator[InputFile]:
        return iter(())

    def skips(self) -> Skips:
        """Return the files that have been passed over."""
        return Skips()

    def start(self, planning: Planning) -> None:
        self._planning = planning
        # A command may take its first line for a header, so small inputs reach it whole.
        self._uncut = planning.budget.task // 64 if planning.needs.one_file_a_task else 0

    def rewind(self) -> None:
        """Begin a pass over the input. Only plain text may have more than one."""
        self._segments = self._whole_segments()
        self._head: Segment | None = None

    def take(self, cost: int) -> list[Segment]:
        """Return the next segments, up to about `cost`; none at the end."""
        taken: list[Segment] = []
        while (cost > 0 and len(taken) < MOST_SEGMENTS) or (taken and self._is_tied(taken[-1])):
            segment, self._head = self._head or next(self._segments, None), None
            if segment is None:
                break
            segment, self._head, spent = self._split(segment, max(cost, self._uncut))
            taken.append(segment)
            cost -= spent
            if self._planning.needs.one_file_a_task or self.spool_file(segment):
                break  # what has been spooled should not wait for more
        return taken

    def spool_file(self, segment: Segment) -> str | None:
        """Return the scratch file that was written for this segment alone, if any."""
        return None

    def _is_tied(self, segment: Segment) -> bool:
        """Say whether the next segment shares a scratch file with this one, and so its task."""
        return False

    def _whole_segments(self) -> Iterator[Segment]:
        raise NotImplementedError

    def _split(self, segment: Any, cost: int) -> tuple[Segment, Segment | None, int]:
        """Return a front of about `cost`, the rest, and the front's cost."""
        return segment, None, cost


class StoredPlan(Plan):
    """The plan for an earlier job's result."""

    def __init__(
        self, pieces: list[Piece], record_format: type[RecordFormat], is_checkpointed: bool
    ) -> None:
        self._pieces, self._format, self._is_checkpointed = pieces, record_format, is_checkpointed
        self.size = self.cost = size_of(pieces)

    def settings(self) -> object:
        return self._format.__name__

    @cached_property
    def identity(self) -> str:
        if not self._is_checkpointed:
            return digest_of(chunks_of(self._pieces))
        # A checkpoint's files keep their names, which spares reading them.
        places = [(os.path.basename(piece.path), *piece[1:]) for piece in self._pieces]
        return digest_of([repr(places).encode()])

    def _whole_segments(self) -> Iterator[Segment]:
        before, unit = 0, self.identity if self._coverage else None
        for piece in self._pieces:
            yield Stored(piece, self._format, before, 0, piece.records, unit=unit)
            before += piece.records

    def _split(self, segment: Stored, cost: int) -> tuple[Segment, Segment | None, int]:
        middle = segment.start + cost * segment.piece.records // segment.piece.size + 1
        # A task decodes its piece from the start, so in a large result pieces stay whole.
        if middle >= segment.end or self.cost > 8 * self._planning.budget.piece:
            return segment, None, segment.size
        return segment._replace(end=middle), segment._replace(start=middle), cost


class ItemsPlan(Plan):
    """The plan for Python objects, which the driver encodes a few tasks ahead of the workers."""

    def __init__(
        self,
        groups: Iterator[tuple[str | None, Iterable[object]]],
        expected: int,
        files: Callable[[], Iterable[InputFile]] = tuple,
    ) -> None:
        """Each of `groups` is some objects, with the file that they were read from, if any."""
        self._groups, self._expected, self._files = groups, expected, files

    def files(self) -> Iterator[InputFile]:
        return iter(self._files())

    def spool_file(self, segment: Segment) -> str | None:
        return segment.piece.path if isinstance(segment, Stored) and segment.is_last else None

    def _is_tied(self, segment: Segment) -> bool:
        return isinstance(segment, Stored) and not segment.is_last

    @cached_property
    def identity(self) -> str:
        """Only their contents can tell, so this encodes all the items at once."""
        self._encoded = list(self._encode_all())
        return digest_of(_contents(self._encoded))

    def _whole_segments(self) -> Iterator[Segment]:
        if self._coverage is None:
            return self._encode_all()
        unit = self.identity
        return (segment._replace(unit=unit) for segment in self._encoded)

    def _encode_all(self) -> Iterator[Stored]:
        # An item may stand for much work, such as a URL, so there are always several tasks.
        seen, tasks = 0, 4 * self._planning.budget.workers
        for path, group in self._groups:
            items = iter(group)
            while piece := self._encode(items, self._share(seen, tasks), seen):
                yield Stored(piece, RecordFormat, seen, 0, piece.records, path)
                seen += piece.records

    def _share(self, seen: int, tasks: int) -> int:
        unit = self.batch_size or 1
        return max(max(self._expected, seen) // tasks // unit, 1) * unit

    def _encode(self, items: Iterator[object], most: int, seen: int) -> Piece | None:
        planning = self._planning
        with planning.new_file() as spool, task_state.aside():
            writer = PieceWriter(spool, 1 << 62)
            records = RecordWriter(
                RecordFormat(planning.codec), planning.budget.block, writer.add, None
            )
            try:
                for item in islice(items, most):
                    records.write(item)
                    seen += 1
                    if spool.size >= planning.largest_spool:
                        break
            except Exception as error:
                raise_at(error, f"record {seen + 1} of mr.items")
            records.flush()
        return writer.pieces[0] if writer.pieces else None


def _contents(segments: list[Stored]) -> Iterator[Bytes]:
    for path, group in groupby(segments, attrgetter("path")):
        of_file = list(group)
        yield ascii((path, of_file[0].records_before)).encode()
        yield from chunks_of(segment.piece for segment in of_file)


def digest_of(chunks: Iterable[Bytes]) -> str:
    digest = xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
