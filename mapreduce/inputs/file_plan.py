"""How files are cut into segments, or spooled where they can be read only from the start."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import chain, groupby, islice, starmap

from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.files.windows import Window, is_mid_line
from mapreduce.inputs.formats.partitions import reader_for
from mapreduce.inputs.formats.reader import Reader, starts_packed
from mapreduce.inputs.plans import MOST_SEGMENTS, Plan, digest_of
from mapreduce.inputs.reading import Reading
from mapreduce.inputs.segments import (
    Extent,
    FileSegment,
    LastUnpacked,
    Segment,
    Spool,
    Unpacked,
)
from mapreduce.inputs.skips import Skips
from mapreduce.inputs.spans import Coverage, Units
from mapreduce.resources import machine
from mapreduce.resources.sizes import KIB
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.storage import store_of
from mapreduce.storage.compression import archive_kind, hinted_compression
from mapreduce.storage.store import InputFile, is_url
lazy from mapreduce.storage import members

_FILE_COST = 8 * KIB  # opening a file takes about as long as reading this much
_COMPRESSION_RATIO = 4


class FilePlan(Plan):
    """The plan for files. One that tasks cannot split is spooled: the driver cuts it for them."""

    def __init__(self, listing: Listing, reader: Reader, takes_text: bool) -> None:
        self._listing, self._reader, self._takes_text = listing, reader, takes_text
        self.skip_bad, self.patterns = reader.skip_bad, listing.patterns
        size, has_pipes, is_text = 0, False, True
        for file in listing:
            is_tar = listing.has_tars and archive_kind(file.name) is not None
            own = reader if is_tar else reader.for_file(file, takes_text)
            compression = hinted_compression(file.name)
            self.libraries = max(self.libraries, own.libraries)
            self.has_large_windows |= own.has_large_windows
            self.has_large_windows |= compression is not None and compression.has_large_window
            self.cost += _cost(file.size or 0, is_tar or compression is not None)
            size += file.size or 0
            is_text = is_text and own.is_text and own.can_split(file) and not is_url(file.path)
            has_pipes |= is_tar or file.size is None
        self.size = None if has_pipes else size
        self.cost -= _FILE_COST  # so that even one small file is shared out
        self.is_plain_text = is_text and not has_pipes and self.cost <= 1.1 * size

    def files(self) -> Iterator[InputFile]:
        return (members.container_of(file) if file.member else file for file in self._listing)

    def skips(self) -> Skips:
        return self._listing.skips

    def settings(self) -> object:
        return self._reader.settings(), self._takes_text

    @cached_property
    def identity(self) -> str | None:
        if any(file.stamp is None for file in self._listing):
            return None
        return digest_of(ascii(file.contents).encode() for file in self._listing)

    def numbers(self) -> dict[str | None, int]:
        listing = copy(self._listing)
        listing.skips = Skips()  # those in a tar will be met again
        units = map(Units().next, listing.unpacked(self._planning.budget))
        return {unit: number for number, unit in enumerate(units)}

    def spool_file(self, segment: Segment) -> str | None:
        if type(segment) is FileSegment:
            return None
        if isinstance(segment, Unpacked):
            return segment.file.member.path if segment.is_last else None
        kept = segment.kept if isinstance(segment, Spool) and segment.is_last else None
        return kept[0].path if isinstance(kept, list) else None

    def _is_tied(self, segment: Segment) -> bool:
        return isinstance(segment, Unpacked | Spool) and not segment.is_last

    def _whole_segments(self) -> Iterator[Segment]:
        files = enumerate(self._listing.unpacked(self._planning.budget))
        whole: Iterator[FileSegment] = starmap(self._whole, files)
        if self._coverage is not None:
            whole = _unfinished(whole, self._coverage)
        return (
            self._with_copies(whole) if self._listing.has_tars else self._spooled_if_needed(whole)
        )

    def _with_copies(self, whole: Iterator[FileSegment]) -> Iterator[Segment]:
        for needs_copy, segments in groupby(whole, self._needs_copy):
            yield from (self._in_copies if needs_copy else self._spooled_if_needed)(segments)

    def _whole(self, number: int, file: InputFile) -> FileSegment:
        reader = reader_for(file, self._reader, self._takes_text)
        return FileSegment(file, reader, 0, file.size or 0, number)

    def _spooled_if_needed(self, segments: Iterator[FileSegment]) -> Iterator[Segment]:
        least = self._planning.budget.window // 4
        for segment in segments:
            file, reader, size = segment.file, segment.reader, segment.size
            is_stream = file.size is None or (file.member and _is_passing(file))
            if is_stream or (size >= least and self._would_idle_workers(file, size, reader)):
                yield from self._spool(segment)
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
        most = 1 if planning.needs.one_file_a_task else MOST_SEGMENTS
        path = planning.new_file().path
        writer = store_of(path).create(path)
        try:
            for segment in islice(segments, most):
                for chunk in members.member_chunks(segment.file, planning.budget.window):
                    writer.write(chunk)
                copied = segment.file._replace(member=members.Copy(path, size))
                copies.append(Unpacked(*segment._replace(file=copied)))
                size += segment.size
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

    def _spool(self, whole: FileSegment) -> Iterator[Segment]:
        file, reader = whole.file, whole.reader
        planning, read = self._planning, list[int]()
        reading = Reading(planning.budget, planning.needs.cuts, planning.codec, read.append)
        machine.keep_freed_buffers()
        windows = reader.windows(file, 0, file.size or 0, reading)
        is_rereadable = reader.is_plain(file) and not is_url(file.path) and not starts_packed(file)
        first, low = next(windows, None), 0
        while first:
            spooled = self._spool_windows(first, windows, is_rereadable)
            kept: list[Piece] | Extent
            if is_rereadable:
                places = [(one.offset, len(one.data), one.lines_before) for one in spooled]
                kept = Extent(places)
            else:
                kept = self._copy(spooled)
            place = first.offset, first.lines_before or 0, first.header, whole.file_number
            first = next(windows, None)
            high = first.offset if first else 0
            yield Spool(file, reader, kept, sum(read), *place, whole.unit, low, high)
            low = high
            read.clear()

    def _spool_windows(
        self, first: Window, rest: Iterator[Window], is_rereadable: bool
    ) -> Iterator[Window]:
        """Yield the windows of one spool. Spools start small, so a short stream is shared too."""
        planning = self._planning
        most = planning.budget.piece if is_rereadable else planning.largest_spool
        goal = min(first.offset // planning.budget.workers, most)
        for window in chain([first], rest):
            yield window
            is_full = window.offset + len(window.data) - first.offset >= max(goal, self._uncut)
            if is_full and not is_mid_line(window.data, planning.needs.cuts):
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
            kept = segment.kept
            return segment, None, kept.size if isinstance(kept, Extent) else cost
        if segment.size > cost and segment.can_split:
            cut = segment.start + cost
            return segment._replace(end=cut, high=0), segment._replace(start=cut, low=0), cost
        return segment, None, _cost(segment.size, hinted_compression(segment.file.name) is not None)


def _unfinished(files: Iterator[FileSegment], coverage: Coverage) -> Iterator[FileSegment]:
    """Give whole files their units, and drop those that are covered before they are unpacked."""
    units = Units()
    segments = (segment._replace(unit=units.next(segment.file)) for segment in files)
    return (segment for segment in segments if any(coverage.gaps(segment.span)))


def _is_passing(file: InputFile) -> bool:
    return file.member is not None and isinstance(file.member, members.Passing)


def _cost(size: int, is_compressed: bool) -> int:
    return _FILE_COST + size * (_COMPRESSION_RATIO if is_compressed else 1)
