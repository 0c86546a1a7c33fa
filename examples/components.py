"""Label each vertex with the least vertex of its connected component, ignoring edge directions.

python -m data_gen graph --size 1M -o graph.txt
python examples/components.py graph.txt
"""

import sys
from collections.abc import Iterable, Iterator

import graph_file

import mapreduce as mr


def both_ways(line: str) -> Iterator[tuple[int, int]]:
    for vertex, weights in graph_file.parse(line):
        yield vertex, vertex  # Keeps a vertex that has no edges.
        for target in weights:
            yield vertex, target
            yield target, vertex


def undirected[K: (int, bytes)](
    vertex: K, neighbours: Iterable[K]
) -> Iterator[tuple[K, K, list[K]]]:
    yield vertex, vertex, sorted(set(neighbours) - {vertex})


def compute(vertex: mr.Vertex, labels: Iterable[int]) -> None:
    least = min(labels, default=vertex.value)
    if vertex.superstep == 0 or least < vertex.value:
        vertex.value = least
        vertex.send_all(least)
    vertex.halt()  # A message wakes it again.


if __name__ == "__main__":
    graph = mr.run(sys.argv[1:], both_ways, undirected)
    mr.supersteps(graph, compute, combiner=min, output="-")
