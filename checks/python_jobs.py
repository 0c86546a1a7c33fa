"""The workloads' Python jobs. They import little, since the driver's memory is measured too.

python -m checks.python_jobs NAME ARGUMENT... -o OUTPUT -m MEMORY --scratch FOLDER
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import shake_128
from pathlib import Path
from typing import Any

import mapreduce as mr
from examples import billion_rows, graph_file
from mapreduce.resources.sizes import format_size

ROUNDS = 5
_PRIME = 2**31 - 1  # so that multiplying by it shuffles any smaller range


def _ones(line: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in line.split()]


def count(text: str, **settings: Any) -> None:
    mr.count(text, str.split, **settings)


def python_sum(text: str, **settings: Any) -> None:
    mr.run(text, _ones, combiner=lambda values: sum(values), **settings)


def group(text: str, **settings: Any) -> None:
    mr.run(text, _ones, lambda word, ones: [(word, sum(ones))], **settings)


def copy(text: str, **settings: Any) -> None:
    mr.run(text, lambda line: [line], **settings)


def hot_key(values: str, size: str, reading: str, **settings: Any) -> None:
    """Write how many of one key's values come in their right place."""
    total = int(values)

    def mapper(number: int) -> Iterator[tuple[str, bytes]]:
        label = (number * _PRIME % total if reading == "sorted" else number).to_bytes(8)
        yield "hot", label + shake_128(label).digest(int(size) - 8)  # which does not compress

    def reducer(_key: str, found: Iterator[bytes]) -> Iterator[int]:
        read = [next(found)] if reading == "first" else found
        yield sum(int.from_bytes(value[:8]) == place for place, value in enumerate(read))

    mr.run(mr.items(range(total)), mapper, reducer, sort_values=reading == "sorted", **settings)


def in_degrees(graph: str, output: str, **settings: Any) -> None:
    """Count each vertex's messages over several supersteps, and watch scratch between them."""
    sizes = []

    def load(line: str) -> Iterator[tuple[int, int, list[int]]]:
        for key, weights in graph_file.parse(line):
            yield key, 0, list(weights)

    def compute(vertex: mr.Vertex, messages: Iterable[int]) -> None:
        vertex.value += sum(messages)
        vertex.send_all(1)

    def until(_totals: Mapping[str, float]) -> bool:
        files = filter(Path.is_file, Path(settings["scratch"]).rglob("*"))
        sizes.append(sum(file.stat().st_size for file in files))
        return False

    vertices = mr.run(graph, load, **settings)
    mr.supersteps(vertices, compute, max_steps=ROUNDS, until=until, output=output, **settings)
    print("scratch between supersteps:", *map(format_size, sizes))
    if max(sizes[1:]) > 1.1 * sizes[0]:
        sys.exit("scratch grows from one superstep to the next")


def stations(text: str, copies: str, **settings: Any) -> None:
    billion_rows.summarise([text] * int(copies), **settings)


_JOBS: list[Callable[..., None]] = [count, python_sum, group, copy, hot_key, in_degrees, stations]

if __name__ == "__main__":
    name, *arguments, _, output, _, memory, _, scratch = sys.argv[1:]
    (job,) = (job for job in _JOBS if job.__name__ == name)
    job(*arguments, output=output, memory=memory, scratch=scratch)
