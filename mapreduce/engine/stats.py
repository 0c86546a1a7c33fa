"""The type of a finished job's figures."""

from typing import Literal, NotRequired, TypedDict


class Stats(TypedDict):
    """A job's figures, as in `Result.stats` and `--stats`. Sizes are in bytes.

    >>> import mapreduce as mr
    >>> stats = mr.count(mr.items("abca"), str.upper, top=1).stats
    >>> stats["output_records"], stats["distinct"]
    (1, 3)
    """

    input_bytes: int
    output_records: int
    output_bytes: int
    skipped_records: int  # malformed, and let pass by `skip_bad`
    skipped_errors: int  # records at which the mapper raised, let pass by `skip_errors`
    skipped_files: int
    repeated_headers: int
    empty_rows: int
    map_tasks: int
    reduce_tasks: int
    reused_tasks: int  # taken from a checkpoint
    retries: int  # tasks that ran again because a worker died
    spills: int
    shuffle_bytes: int
    workers: int
    memory: int  # the budget
    peak_memory: int  # an estimate
    seconds: float
    counters: dict[str, float]
    distinct: NotRequired[int]  # with `top`: how many keys it chose from
    supersteps: NotRequired[int]
    stopped_by: NotRequired[Literal["halted", "until", "max_steps"]]
