"""Plans: how the driver deals a source out to map tasks, in input order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice, starmap
from typing import Any, NamedTuple

from mapreduce import context, machine
from mapreduce.blame import blame
from mapreduce.budget import Budget
from mapreduce.inputs.listing import Listing
from mapreduce.inputs.partitions import reader_for
from mapreduce.inputs.readers import Reader, starts_packed
from mapreduce.inputs.reading import Reading, Skips
from mapreduce.inputs.segments import (
    Extent,
    FileSegment,
    LastUnpacked,
    Segment,
    Spool,
    Stored,
    Unpacked,
)
from mapreduce.inputs.windows import Cuts, Window, is_mid_line
from mapreduce.kernels.forms import Form
from mapreduce.kernels.parts import Part
from mapreduce.kernels.values import Codec
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.pieces import Piece, PieceWriter, size_of
from mapreduce.sizes import KIB
from mapreduce.storage import store_of
from mapreduce.storage.compression import archive_kind, hinted_compression
from mapreduce.storage.store import InputFile, is_url
lazy from mapreduce.storage import members

_FILE_COST = 8 * KIB  # opening a file takes about as long as reading this much
_COMPRESSION_RATIO = 4
_MOST_SEGMENTS = 2048  # in one handful


class Planning(NamedTuple):
    """What a plan needs to know of the running job."""

    budget: Budget
    cuts: Cuts | None
    codec: Codec
    new_file: Callable[[], BlockFile]
    largest_spool: int
    may_spool_files: bool  # on a cluster, data must not flow through the driver
    one_file_a_task: bool


class Plan:
    """Hands out a source's segments, from first to last."""

    size: int | None = None  # bytes, if that is known beforehand
    cost = 0  # of the whole, as if it were so many bytes of plain text
    libraries = 0
    has_large_windows = False

    def files(self) -> Iterator[InputFile]:
        return iter(())

    def skips(self) -> Skips:
        """Return the files that have been passed over."""
        return Skips()

    def start(self, planning: Planning) -> None:
        self._planning = planning
        # A command may take its first line for a header, so small inputs reach it whole.
        self._uncut = planning.budget.task // 64 if planning.one_file_a_task else 0
        self._segments = self._whole_segments()
        self._head: Segment | None = None

    def take(self, cost: int) -> list[Segment]:
        """Return the next segments, up to about `cost`; none at the end."""
        taken: list[Segment] = []
        while (cost > 0 and len(taken) < _MOST_SEGMENTS) or (taken and self._is_tied(taken[-1])):
            segment, self._head = self._head or next(self._segments, None), None
            if segment is None:
                break
            segment, self._head, spent = self._split(segment, max(cost, self._uncut))
            taken.append(segment)
            cost -= spent
            if self._planning.one_file_a_task or self.spool_file(segment):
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


class FilePlan(Plan):
    def __init__(self, listing: Listing, reader: Reader, takes_text: bool) -> None:
        self._listing, self._reader, self._takes_text = listing, reader, takes_text
        size, has_pipes = 0, False
        for file in listing:
            is_tar = listing.has_tars and archive_kind(file.name) is not None
            own = reader if is_tar else reader.for_file(file, takes_text)
            compression = hinted_compression(file.name)
            self.libraries = max(self.libraries, own.libraries)
            self.has_large_windows |= own.has_large_windows
            self.has_large_windows |= compression is not None and compression.has_large_window
            self.cost += _cost(file.size or 0, is_tar or compression is not None)
            size += file.size or 0
            has_pipes |= is_tar or file.size is None
        self.size = None if has_pipes else size
        self.cost -= _FILE_COST  # so that even one small file is shared out

    def files(self) -> Iterator[InputFile]:
        return (members.container_of(file) if file.member else file for file in self._listing)

    def skips(self) -> Skips:
        return self._listing.skips

    def spool_file(self, segment: Segment) -> str | None:
        if type(segment) is FileSegment:
            return None
        if isinstance(segment, Unpacked):
            return segment.file.member.path if segment.is_last else None
        kept = segment.kept if isinstance(segment, Spool) else None
        return kept[0].path if isinstance(kept, list) else None

    def _is_tied(self, segment: Segment) -> bool:
        return isinstance(segment, Unpacked) and not segment.is_last

    def _whole_segments(self) -> Iterator[Segment]:
        files = enumerate(self._listing.unpacked(self._planning.budget))
        whole = starmap(self._whole, files)
        return self._with_copies(whole) if self._listing.has_tars else self._shared_out(whole)

    def _with_copies(self, whole: Iterator[FileSegment]) -> Iterator[Segment]:
        for needs_copy, segments in groupby(whole, self._needs_copy):
            yield from (self._in_copies if needs_copy else self._shared_out)(segments)

    def _whole(self, number: int, file: InputFile) -> FileSegment:
        reader = reader_for(file, self._reader, self._takes_text)
        return FileSegment(file, reader, 0, file.size or 0, number)

    def _shared_out(self, segments: Iterator[FileSegment]) -> Iterator[Segment]:
        least = self._planning.budget.window // 4
        for segment in segments:
            file, reader, _, size, number = segment
            is_stream = file.size is None or (file.member and _is_passing(file))
            if is_stream or (size >= least and self._would_idle_workers(file, size, reader)):
                yield from self._spool(file, reader, number)
            else:
                yield segment

    def _in_copies(self, segments: Iterator[FileSegment]) -> Iterator[Segment]:
        for first in segments:
            yield from self._unpack(chain([first], segments))

    def _needs_copy(self, segment: FileSegment) -> bool:
        """Say whether a member of a compressed tar goes to scratch whole, not in windows."""
        if not _is_passing(segment.file):
            return False
        reader = segment.reader
        has_windows = reader.can_spool and not reader.has_large_windows
        return segment.size <= self._planning.budget.piece or not has_windows

    def _unpack(self, segments: Iterator[FileSegment]) -> list[Unpacked]:
        """Copy one task's worth of members into one scratch file."""
        planning, copies, size = self._planning, list[Unpacked](), 0
        most = 1 if planning.one_file_a_task else _MOST_SEGMENTS
        path = planning.new_file().path
        writer = store_of(path).create(path)
        try:
            for file, reader, _, end, number in islice(segments, most):
                for chunk in members.member_chunks(file, planning.budget.window):
                    writer.write(chunk)
                copy = file._replace(member=members.Copy(path, size))
                copies.append(Unpacked(copy, reader, 0, end, number))
                size += end
                if size >= planning.budget.piece:
                    break
            writer.finish()
        finally:
            writer.abandon()
        return [*copies[:-1], LastUnpacked(*copies[-1])]

    def _would_idle_workers(self, file: InputFile, size: int, reader: Reader) -> bool:
        """Say whether a file that one task must read whole is too much of the job for that."""
        budget = self._planning.budget
        if budget.workers == 1 or reader.can_split(file):
            return False
        compression = hinted_compression(file.name)
        can_feed_all = not self._takes_text and (compression is None or compression.is_fast)
        share = min(1.5 / budget.workers, 0.6) if can_feed_all else 0.6
        is_large = _cost(size, compression is not None) > share * self.cost
        return is_large and reader.can_spool and self._planning.may_spool_files

    def _spool(self, file: InputFile, reader: Reader, number: int) -> Iterator[Segment]:
        planning, read = self._planning, list[int]()
        reading = Reading(planning.budget, planning.cuts, planning.codec, read.append)
        machine.keep_freed_buffers()
        windows = reader.windows(file, 0, file.size or 0, reading)
        is_at_hand = reader.is_plain(file) and not is_url(file.path) and not starts_packed(file)
        for first in windows:
            handful = self._handful(first, windows)
            kept: list[Piece] | Extent
            if is_at_hand:
                kept = Extent(file, first.offset, [len(window.data) for window in handful])
            else:
                kept = self._copy(handful)
            lines = first.lines_before or 0
            yield Spool(file, reader, kept, sum(read), first.offset, lines, first.header, number)
            read.clear()

    def _handful(self, first: Window, rest: Iterator[Window]) -> Iterator[Window]:
        """Yield the windows of one spool. Spools start small, so a short stream is shared too."""
        planning = self._planning
        goal = min(first.offset // planning.budget.workers, planning.largest_spool)
        for window in chain([first], rest):
            yield window
            is_full = window.offset + len(window.data) - first.offset >= max(goal, self._uncut)
            if is_full and not is_mid_line(window.data, planning.cuts):
                return

    def _copy(self, windows: Iterator[Window]) -> list[Piece]:
        with self._planning.new_file() as spool:
            writer = PieceWriter(spool, self._planning.budget.piece)
            for window in windows:
                writer.add(window.data, 0)
        return writer.pieces

    def _split(
        self, segment: FileSegment | Spool, cost: int
    ) -> tuple[Segment, Segment | None, int]:
        if isinstance(segment, Spool):
            return segment, None, cost
        file, reader, start, end, _ = segment
        if end - start > cost and reader.can_split(file) and _lies_open(file):
            return segment._replace(end=start + cost), segment._replace(start=start + cost), cost
        return segment, None, _cost(end - start, hinted_compression(file.name) is not None)


class StoredPlan(Plan):
    """Of an earlier job's result."""

    def __init__(self, pieces: list[Piece], form: type[Form]) -> None:
        self._pieces, self._form = pieces, form
        self.size = self.cost = size_of(pieces)

    def _whole_segments(self) -> Iterator[Segment]:
        before = 0
        for piece in self._pieces:
            yield Stored(piece, self._form, before, 0, piece.records)
            before += piece.records

    def _split(self, segment: Stored, cost: int) -> tuple[Segment, Segment | None, int]:
        middle = segment.start + cost * segment.piece.records // segment.piece.size + 1
        # A task decodes its piece from the start, so in a large result pieces stay whole.
        if middle >= segment.end or self.cost > 8 * self._planning.budget.piece:
            return segment, None, segment.size
        return segment._replace(end=middle), segment._replace(start=middle), cost


class ItemsPlan(Plan):
    """Of Python objects, which the driver encodes a few tasks ahead of the workers."""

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
        return segment.piece.path if isinstance(segment, Stored) else None

    def _whole_segments(self) -> Iterator[Segment]:
        # An item may stand for much work, such as a URL, so there are always several tasks.
        seen, tasks = 0, 4 * self._planning.budget.workers
        for path, group in self._groups:
            items = iter(group)
            while piece := self._encode(items, max(max(self._expected, seen) // tasks, 1), seen):
                yield Stored(piece, Form, seen, 0, piece.records, path)
                seen += piece.records

    def _encode(self, items: Iterator[object], most: int, seen: int) -> Piece | None:
        planning = self._planning
        with planning.new_file() as spool, context.aside():
            writer = PieceWriter(spool, 1 << 62)
            part = Part(Form(planning.codec), planning.budget.block, writer.add, None)
            try:
                for item in islice(items, most):
                    part.write(item)
                    seen += 1
                    if spool.size >= planning.largest_spool:
                        break
            except Exception as error:
                blame(error, f"record {seen + 1} of mr.items")
            part.flush()
        return writer.pieces[0] if writer.pieces else None


def _is_passing(file: InputFile) -> bool:
    return file.member is not None and isinstance(file.member, members.Passing)


def _lies_open(file: InputFile) -> bool:
    """Say whether several tasks can each reach their part of a file without unpacking it."""
    return file.member is None or isinstance(file.member, members.Slice)


def _cost(size: int, is_compressed: bool) -> int:
    return _FILE_COST + size * (_COMPRESSION_RATIO if is_compressed else 1)
