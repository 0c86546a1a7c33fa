"""Runs jobs at one size and at ten times that: at most 13 times the time, in the same budget."""

from collections.abc import Callable
from pathlib import Path

from checks import cases, workloads
from checks.watching import expect
from checks.workloads import Workload
from mapreduce.resources.sizes import MIB

_MEMORY = "256M"
_MOST_GROWTH = 13
_RUNS = 3  # of which the fastest counts, since noise only ever adds time


def _compare(folder: Path, size: float, make: Callable[[Path, int], Workload]) -> None:
    seconds = []
    for times in (1, 10):
        (place := folder / str(times)).mkdir()
        workload = make(place, int(size) * times)
        seconds.append(min(workload.report(_MEMORY).seconds for _ in range(_RUNS)))
    growth = seconds[1] / seconds[0]
    print(f"  {growth:.1f} times the time")
    expect(growth <= _MOST_GROWTH, f"that is over {_MOST_GROWTH}")


def text(folder: Path, scale: float) -> None:
    """Bytes of input."""
    _compare(folder, 500 * MIB * scale, lambda place, size: workloads.words(place, "zipf", size))


def keys(folder: Path, scale: float) -> None:
    """Distinct keys."""
    _compare(folder, 100 * MIB * scale, lambda place, size: workloads.words(place, "unique", size))


def values(folder: Path, scale: float) -> None:
    """Values of one key."""
    _compare(folder, 200 * MIB * scale, workloads.hot_key)


def files(folder: Path, scale: float) -> None:
    """Input files."""
    _compare(folder, 10_000 * scale, workloads.many_files)


def prefixes(folder: Path, scale: float) -> None:
    """Words that share ever longer prefixes."""
    _compare(folder, 30 * MIB * scale, workloads.shared_prefixes)


main = cases.command(__doc__, [text, keys, values, files, prefixes])
