"""Divides a job's memory, and holds every size that follows from it."""

from collections.abc import Callable
from typing import NamedTuple

from mapreduce.errors import UsageError
from mapreduce.resources import machine
from mapreduce.resources.sizes import GIB, KIB, MIB, format_size

LEAST = 128 * MIB
INTERPRETER = 22 * MIB  # a process with the engine loaded, and its small buffers
_PROMISED_RECORD = 16 * MIB  # fits any budget of 32 times this, if need be with fewer workers
_LARGEST_RECORD = GIB  # sizes and offsets in the kernels have 32 bits
_LARGEST_TABLE = GIB
_LARGEST_COLLECTOR = 128 * MIB  # a larger sort misses the cache more than a wider merge costs
_RECORD_COPIES = 4  # in flight besides the one in a buffer: read, decoded, encoded, written


class Budget(NamedTuple):
    """A job's memory limit, and every size in bytes that follows from it. `divide` makes one."""

    total: int
    workers: int
    working: int  # what one task may fill with tables, collectors and a merge's blocks
    record: int  # the largest word, line or record
    window: int = MIB  # text that is tokenised at a time; an eighth of it if it becomes objects
    block: int = 64 * KIB
    load: int = 24 * MIB  # the records that a collector first sorts at a time
    fan_in: int = 128
    piece: int = 4 * MIB  # the unit in which output is stored and input is handed out
    task: int = 256 * MIB  # the most work that the death of a worker should cost
    in_process: int = 8 * MIB  # less text is counted sooner than a worker can start
    uncompressed: int = 2 * GIB  # up to this much input, scratch is likely to stay in the cache
    counters: int = 1 << 20  # that bound the counts of keys, so that `--top` can drop most
    saving: tuple[float, float] = (1, 50)  # the fewest and most seconds between saves
    lock: str | None = None  # the file that a worker locks while it parses a very large record

    @property
    def spill_block(self) -> int:
        """Large blocks are quicker to write and read, where the widest merge has room for them."""
        return min(max(self.working // (16 * self.fan_in), self.block), 4 * self.block)

    @property
    def table(self) -> int:
        return min(self.working // 2, _LARGEST_TABLE)

    @property
    def collector(self) -> int:
        """What a collector may fill when it is a task's only large buffer."""
        return min(self.working, _LARGEST_COLLECTOR)

    @property
    def half_collector(self) -> int:
        """What it may fill beside a table or a merge."""
        return min(self.working // 2, _LARGEST_COLLECTOR)

    @property
    def swollen(self) -> int:
        """The most that a parsed record may take: all processes' room for record copies."""
        return self.total * 5 // 32

    @property
    def unpacking(self) -> int:
        """The most that a decompressor may hold; a task that runs one works in the other half."""
        return self.working // 2


def divide(total: int | None, workers: int | None, libraries: int = 0) -> Budget:
    """Share `total` among a driver and up to `workers` workers, which each load `libraries`."""
    if total is None:
        total = max(machine.available_memory() // 2, LEAST)
    record = min(total // 32, _PROMISED_RECORD)
    fixed = INTERPRETER + libraries
    affordable = (total - _driver_share(record)) // (fixed + (_RECORD_COPIES + 3) * record)
    if not affordable:
        needed = _least_total(lambda budget: True, libraries, above=total)
        raise UsageError(f"this input needs --memory {format_size(needed)} or more")
    workers = min(workers or machine.cpus(), affordable)
    record = min(max(record, total // (16 * max(workers, 2))), _LARGEST_RECORD)
    share = (total - _driver_share(record)) // workers
    return Budget(total, workers, share - fixed - _RECORD_COPIES * record, record)


def _driver_share(record: int) -> int:
    return INTERPRETER + 2 * record


def advise(suffices: Callable[[Budget], bool]) -> str:
    """Return the advice that names the least budget that `suffices`."""
    return f"it needs --memory {format_size(_least_total(suffices))} or more"


def _least_total(suffices: Callable[[Budget], bool], libraries: int = 0, above: int = 0) -> int:
    total = max(LEAST, 1 << above.bit_length())
    while not suffices(divide(total, None, libraries)):
        total *= 2
    return total


def explain_too_large(size: int) -> str:
    what = f"a word, line or record of {format_size(size)}"
    if size > _LARGEST_RECORD:
        return f"{what} or more is over the limit of {format_size(_LARGEST_RECORD)}"
    return f"{what} is too large for the budget; {advise(lambda budget: budget.record >= size)}"
