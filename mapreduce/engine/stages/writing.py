"""The last stages of every job, which turn its encoded records into a draft of the output."""

from collections.abc import Iterator
from functools import partial
from itertools import batched as in_groups
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from mapreduce.engine.driver import Driver
from mapreduce.engine.job import JobOutput
from mapreduce.engine.setup import Workers
from mapreduce.engine.stage import Stage
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.outputs.copies import Copy, run_all
from mapreduce.outputs.formats.base import Encoded, OutputFormat
from mapreduce.outputs.parts import Part, divide
from mapreduce.outputs.targets import Target
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.pieces import Piece, PieceInput, batched, files_of
lazy from mapreduce.engine.stages.partitioning import by_partition

_SHARES_PER_WORKER = 8  # scratch is freed after each, so the disk holds little twice
_MOST_PER_TASK = 256  # small files


def write_draft(
    driver: Driver, workers: Workers, records: JobOutput, output: OutputFormat, target: Target
) -> int:
    """Write the draft, and return its size."""
    keeps = files_of(piece for one in records.outputs for piece in one.kept)
    encoded = [one.encoded for one in records.outputs if one.encoded]
    if shares := [one.partitioned for one in records.outputs if one.partitioned]:
        encoded = driver.run_all(by_partition(shares, keeps, workers.budget))
    driver.keep_only(keeps | files_of(_pieces_of(encoded)))  # the runs make room for the output
    columns = output.unify([one.columns for one in encoded if one.pieces])
    parts = _parts(encoded, records.is_one_part_each, output, target, workers.budget)
    sections: list[list[Any]] = [[] for _ in parts]
    if output.converts:
        parts, sections = _converted(driver, parts, columns, output, keeps, workers.budget)
    parts = [
        Part(part.name, part.pieces, *output.frame(columns, described, part.size))
        for part, described in zip(parts, sections, strict=True)
    ]
    size = sum(part.size for part in parts)
    has_workers = workers.executor.is_local or target.has_parts
    share = _share(size, workers.budget)
    target.write(parts, partial(_run_copies, driver, share, keeps) if has_workers else run_all)
    return size


def _parts(
    encoded: list[Encoded], is_one_each: bool, output: OutputFormat, target: Target, budget: Budget
) -> list[Part]:
    if not target.has_parts:
        return [Part("", list(_pieces_of(encoded)))]
    size = output.spec.part_size
    if size is None and (output.spec.partition_by or not is_one_each):
        total = sum(piece.plain_size for piece in _pieces_of(encoded))
        size = min(max(total // (4 * budget.workers), budget.piece), budget.task)
    return divide(encoded or [Encoded([])], size, output.spec.extensions)


def _pieces_of(encoded: list[Encoded]) -> Iterator[Piece]:
    return chain.from_iterable(one.pieces for one in encoded)


def _share(size: int, budget: Budget) -> int:
    """Return how many of `size` bytes one task takes."""
    return min(max(size // (_SHARES_PER_WORKER * budget.workers), budget.piece // 4), budget.task)


class _Several(NamedTuple):
    """Sections or copies that one task does in turn, since each may be tiny."""

    items: list[Any]

    def __str__(self) -> str:
        return "a part of the output"

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)

    @property
    def files(self) -> set[str]:
        return set[str]().union(*(item.files for item in self.items))


def _in_tasks(items: list[Any], share: int) -> list[_Several]:
    groups = (in_groups(group, _MOST_PER_TASK, strict=False) for group in batched(items, share))
    return [_Several(list(group)) for group in chain.from_iterable(groups)]


def _converted(
    driver: Driver,
    parts: list[Part],
    columns: Any,
    output: OutputFormat,
    keeps: set[str],
    budget: Budget,
) -> tuple[list[Part], list[list[Any]]]:
    """Return the parts with their final pieces, and what the format says of each's sections."""
    plain = sum(piece.plain_size for part in parts for piece in part.pieces)
    size = max(_share(plain, budget), budget.piece) if output.is_divisible else plain + 1
    groups = [batched(part.pieces, size, attrgetter("plain_size")) or [[]] for part in parts]
    sections = [
        PieceInput("a section of a file", pieces, columns) for group in groups for pieces in group
    ]
    tasks = _in_tasks(sections, _share(sum(part.size for part in parts), budget))
    done = chain.from_iterable(driver.run(Stage("pack", pack, tasks, keeps, consumes=True)).values)
    results = [list(islice(done, len(group))) for group in groups]
    converted = [
        part._replace(pieces=[piece for pieces, _ in result for piece in pieces])
        for part, result in zip(parts, results, strict=True)
    ]
    return converted, [[described for _, described in result] for result in results]


def pack(context: TaskContext, sections: _Several) -> list[tuple[list[Piece], Any]]:
    assert context.output_format is not None
    results, out = [], context.output_pieces()
    for _, pieces, columns in sections.items:
        described = context.output_format.convert(pieces, columns, out, context.budget)
        results.append((out.take(), described))
    return results


def _run_copies(driver: Driver, share: int, keeps: set[str], copies: list[Copy]) -> None:
    tasks = _in_tasks([one for copy in copies for one in copy.split(share)], share)
    if len(tasks) > 1:
        driver.run(Stage("write", write, tasks, keeps, consumes=True, is_saved=False))
    else:
        run_all(copies)


def write(context: TaskContext, copies: _Several) -> None:
    run_all(copies.items)
