"""The steps of a count that add up runs by bucket, before anything is sorted."""

from collections.abc import Callable, Iterable

from mapreduce.engine.tasks.context import TaskContext
from mapreduce.kernels.combine.bucket_counter import BucketCounter
from mapreduce.kernels.records import Stream
from mapreduce.kernels.shuffle.blocks import BlockWriter
from mapreduce.kernels.shuffle.buckets import bucket_of
from mapreduce.shuffle.buckets import buckets_in
from mapreduce.shuffle.ranges import KeyRange
from mapreduce.shuffle.runs import Indexer, Run

_RANK_BYTES = 16


def add_up_buckets(
    context: TaskContext,
    buckets: KeyRange,
    combine: Callable[[Stream], Stream],
    floor: int,
    top: int,
) -> tuple[list[Run], int]:
    """Return sorted runs of the keys that may be listed, and how many the top has outranked."""
    budget = context.budget
    if context.report.has_report:  # which describes all keys
        floor = top = 0
    # Reading takes half of the memory. The table, the top and the collector share the rest.
    if top * _RANK_BYTES > budget.working // 16:
        top = 0
    spiller = context.spiller(budget.half_collector // 4, combine)
    counter = BucketCounter(budget.table * 5 // 8, spiller.sink, floor, top)
    for blocks in buckets_in(buckets, budget, context.heartbeat.advance):
        _add_bucket(counter, blocks)
    return spiller.finish(), counter.outranked


def merge_buckets(context: TaskContext, buckets: KeyRange) -> list[Run]:
    """Make one run of several, when there are too many to read at once."""
    budget, indexer = context.budget, Indexer(context.new_file())
    writer = BlockWriter(budget.block, lambda block, _: indexer.add(block, bucket_of(block)))
    counter = BucketCounter(budget.table, writer, 0, 0)
    for blocks in buckets_in(buckets, budget, context.heartbeat.advance):
        _add_bucket(counter, blocks)
        writer.flush()
    return indexer.finish()


def _add_bucket(counter: BucketCounter, blocks: Iterable[memoryview]) -> None:
    for block in blocks:
        counter.add_block(block)
    counter.end_bucket()
