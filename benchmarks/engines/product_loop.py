"""PageRank as a loop of plain jobs, which shuffles the whole graph in every round."""

from collections.abc import Iterable, Iterator

import mapreduce as mr
from benchmarks.engines.jobs import ROUNDS, damped, shares
from benchmarks.engines.product import vertices

Vertex = tuple[int, float, list[int]]


def pagerank(graph: str, output: str) -> None:
    state = mr.run(graph, vertices)
    for _ in range(ROUNDS):
        state = mr.run(state, _scatter, _gather)
    mr.run(state, lambda vertex: [vertex[:2]], output=output)


def _scatter(vertex: Vertex) -> Iterator[tuple[int, float | list[int]]]:
    key, rank, targets = vertex
    yield key, targets
    yield from shares(key, targets, rank)


def _gather(key: int, values: Iterable[float | list[int]]) -> Iterator[Vertex]:
    received, targets = 0.0, []
    for value in values:
        if isinstance(value, list):
            targets = value
        else:
            received += value
    yield key, damped(received), targets
