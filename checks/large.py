"""Runs jobs far larger than their budgets, and than 32 bits can count."""

from pathlib import Path

from checks import cases, workloads
from checks.watching import expect
from mapreduce.resources.sizes import GIB, MIB

_LEAST_THROUGHPUT = 0.8


def big_file(folder: Path, scale: float) -> None:
    """One file of over 4G."""
    workloads.words(folder, "zipf", int(4.5 * GIB * scale)).report("256M")


def big_count(folder: Path, scale: float) -> None:
    """One word, over 2^32 times."""
    workloads.repeated(workloads.one_word(folder, int(2**27 * scale)), 33).report("256M")


def distinct(folder: Path, scale: float) -> None:
    """30 million distinct words."""
    count = workloads.words(folder, "unique", int(510 * MIB * scale))
    expect(count.rows >= 30_000_000 * scale, f"there are only {count.rows:,} words")
    count.report("256M")


def hundred_gb(folder: Path, scale: float) -> None:
    """10G and then 100G of 10 million distinct words, at much the same speed."""
    once = workloads.words(folder, "zipf", int(2 * GIB * scale), int(12_000_000 * scale))
    expect(once.rows >= 10_000_000 * scale, f"there are only {once.rows:,} words")
    small, large = (workloads.repeated(once, copies).report("512M") for copies in (5, 50))
    share = 10 * small.seconds / large.seconds
    print(f"  the larger has {share:.0%} of the smaller's throughput")
    expect(share >= _LEAST_THROUGHPUT, f"that is under {_LEAST_THROUGHPUT:.0%}")


def hot_key(folder: Path, scale: float) -> None:
    """One key with 2G of values."""
    workloads.hot_key(folder, int(2 * GIB * scale)).report("256M")


def sorted_key(folder: Path, scale: float) -> None:
    """One key with 2G of values, under sort_values=True."""
    workloads.hot_key(folder, int(2 * GIB * scale), "sorted").report("256M")


def graph(folder: Path, scale: float) -> None:
    """A graph of 768M, whose scratch must not grow with the supersteps."""
    workloads.graph(folder, int(768 * MIB * scale)).report("256M")


def stream(folder: Path, scale: float) -> None:
    """500M through mr stream, with no combiner."""
    workloads.streamed(workloads.words(folder, "zipf", int(500 * MIB * scale))).report("256M")


def rows(folder: Path, scale: float) -> None:
    """A billion rows of stations and temperatures, by batch."""
    workloads.stations(folder, int(5_000_000 * scale), 200).report("256M")


main = cases.command(
    __doc__, [big_file, big_count, distinct, hundred_gb, hot_key, sorted_key, graph, stream, rows]
)
