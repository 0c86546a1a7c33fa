"""Jobs of any size with known answers, and how one is held to its answer and its budget.

Each function that makes a workload writes its files into an empty folder, where the job then runs.
"""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks import digests, shell
from benchmarks.columns import tables
from benchmarks.processes import ROOT, Usage
from checks import python_jobs, watching
from checks.watching import expect
from examples import graph_file
from mapreduce.resources.sizes import format_size, parse_size

TEXT, COUNTS = "text", "counts"
_MR = [sys.executable, "-m", "mapreduce"]
_PYTHON_JOB = [sys.executable, "-m", "checks.python_jobs"]


class Workload(NamedTuple):
    command: Sequence[object]
    size: int  # of the input, or of the values that the job makes up
    answer: Path
    digest: digests.Digest = digests.exact

    @property
    def rows(self) -> int:
        return _count_lines(self.answer)

    def run(self, memory: str) -> Usage:
        """Raise `Failure` unless the job is exact, stays within `memory` and leaves nothing."""
        folder = self.answer.parent
        command = [*self.command, "-o", "out", "-m", memory, "--scratch", "scratch"]
        usage = watching.measure(command, cwd=folder, env=shell.environment())
        expect(self.digest(folder / "out") == self.digest(self.answer), "the output is wrong")
        expect(usage.memory <= parse_size(memory), f"{format_size(usage.memory)} is over {memory}")
        expect(not watching.leftovers(folder), "it left files behind")
        return usage

    def report(self, memory: str) -> Usage:
        """Run the job, and print its figures."""
        usage = self.run(memory)
        print(
            f"  {format_size(self.size)} in {usage.seconds:.1f} s "
            f"({format_size(self.size / usage.seconds)}/s), {self.rows:,} exact rows, "
            f"peak {format_size(usage.memory)} of {memory}",
            flush=True,
        )
        return usage


def words(folder: Path, kind: str, size: int, vocabulary: int = 100_000) -> Workload:
    options = f"--size {size} --vocabulary {vocabulary} --expected {COUNTS}"
    shell.generate(f"{kind} {options}", folder / TEXT)
    return _word_count(folder)


def repeated(once: Workload, copies: int) -> Workload:
    """Return a word count with its one file named many times."""
    with once.answer.open("rb") as lines:
        rows = (line.split(b"\t") for line in lines)
        multiplied = (b"%b\t%d\n" % (word, int(count) * copies) for word, count in rows)
        answer = _write(once.answer.with_suffix(f".{copies}"), multiplied)
    return Workload([*once.command, *[TEXT] * (copies - 1)], once.size * copies, answer)


def one_word(folder: Path, count: int) -> Workload:
    _write(folder / TEXT, [b"a " * count])
    _write(folder / COUNTS, [b"a\t%d\n" % count])
    return _word_count(folder)


def stations(folder: Path, rows: int, copies: int) -> Workload:
    """The least, mean and greatest of each station, which copies of the file do not change."""
    tables.write_stations(folder / TEXT, rows)
    temps = defaultdict(list)
    with (folder / TEXT).open("rb") as lines:
        for line in lines:
            station, temp = line.split(b";")
            temps[station].append(float(temp))
    summaries = ((name, min(some), fmean(some), max(some)) for name, some in temps.items())
    answer = _write(folder / "answer", (b"%b\t%r\t%r\t%r\n" % row for row in summaries))
    size = (folder / TEXT).stat().st_size * copies
    return Workload([*_PYTHON_JOB, "stations", TEXT, copies], size, answer, digests.floats)


def many_files(folder: Path, count: int) -> Workload:
    (folder / TEXT).mkdir()
    for number in range(count):
        (folder / TEXT / str(number)).write_bytes(b"word %09d\n" % number)
    rare = (b"%09d\t1\n" % number for number in range(count))
    _write(folder / COUNTS, [b"word\t%d\n" % count, *rare])
    return _word_count(folder)._replace(size=15 * count)


def shared_prefixes(folder: Path, size: int) -> Workload:
    """Return words that are each the start of the one before, the worst case of a radix sort."""
    step = 8
    lengths = range(step, int((2 * step * size) ** 0.5), step)
    count = listed_words(folder, [b"a" * length for length in reversed(lengths)])
    return in_python("group", count)  # in which no table shuffles them first


def listed_words(folder: Path, distinct: list[bytes]) -> Workload:
    _write(folder / TEXT, (word + b"\n" for word in distinct))
    _write(folder / COUNTS, (word + b"\t1\n" for word in sorted(distinct)))
    return _word_count(folder)


def in_python(job: str, count: Workload) -> Workload:
    """Return the same word count as one of `python_jobs`."""
    return count._replace(command=[*_PYTHON_JOB, job, TEXT], digest=digests.any_order)


def streamed(count: Workload) -> Workload:
    """Return the same word count in awk."""
    mapper, reducer = (
        shlex.join(["awk", "-f", f"{ROOT}/examples/streaming/{name}.awk"])
        for name in ("words", "sum")
    )
    command = [*_MR, "stream", TEXT, "--mapper", mapper, "--reducer", reducer]
    return count._replace(command=command, digest=digests.any_order)


def hot_key(folder: Path, size: int, reading: str = "all", value_size: int = 200) -> Workload:
    """Return one key with `size` bytes of values. Its reducer reads all, sorted or first."""
    values = size // value_size
    answer = _write(folder / COUNTS, [b"%d\n" % (1 if reading == "first" else values)])
    return Workload([*_PYTHON_JOB, "hot_key", values, value_size, reading], size, answer)


def graph(folder: Path, size: int) -> Workload:
    shell.generate(f"graph --size {size}", folder / TEXT)
    degrees = np.zeros(_count_lines(folder / TEXT), np.int64)
    with (folder / TEXT).open() as file:
        while lines := file.readlines(1 << 20):
            edges = (weights for line in lines for _, weights in graph_file.parse(line))
            np.add.at(degrees, [end for weights in edges for end in weights], 1)
    messages = degrees * (python_jobs.ROUNDS - 1)
    answer = _write(folder / COUNTS, (b"%d\t%d\n" % row for row in enumerate(messages.tolist())))
    return Workload([*_PYTHON_JOB, "in_degrees", TEXT], (folder / TEXT).stat().st_size, answer)


def _word_count(folder: Path) -> Workload:
    return Workload([*_MR, "wordcount", TEXT], (folder / TEXT).stat().st_size, folder / COUNTS)


def _write(path: Path, chunks: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(chunks)
    return path


def _count_lines(path: Path) -> int:
    with path.open("rb") as lines:
        return sum(1 for _ in lines)
