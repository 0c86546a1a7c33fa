"""The jobs on this project's engine."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import mapreduce as mr
from benchmarks.engines.jobs import ROUNDS, Job, damped, links


def run(job: Job, inputs: Sequence[str], output: str) -> None:
    sources = list(zip(inputs, job.mappers, strict=True))
    mr.run(sources, reducer=job.reducer, combiner=None if job.reducer else sum, output=output)


def pagerank(graph: str, output: str) -> None:
    mr.supersteps(mr.run(graph, vertices), _step, combiner=sum, max_steps=ROUNDS + 1, output=output)


def tiny_round(output: str) -> float:
    """Return the seconds from barrier to barrier, on a ring whose ten vertices all send."""
    ring = mr.items([(key, 0, [(key + 1) % 10]) for key in range(10)])
    barriers: list[float] = []
    mr.supersteps(
        ring,
        lambda vertex, _: vertex.send_all(1.0),
        combiner=sum,
        max_steps=500,
        until=lambda _: barriers.append(time.perf_counter()),
        output=output,
    )
    return (barriers[-1] - barriers[0]) / (len(barriers) - 1)


def vertices(line: str) -> Iterator[tuple[int, float, list[int]]]:
    vertex, targets = links(line)
    yield vertex, 1.0, targets


def _step(vertex: Any, shares: Iterable[float]) -> None:
    if vertex.superstep > 0:
        vertex.value = damped(sum(shares))
    if vertex.superstep < ROUNDS and vertex.edges:
        vertex.send_all(vertex.value / len(vertex.edges))
