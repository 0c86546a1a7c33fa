"""The length of the shortest path from vertex 0 to each vertex, or `inf` where there is none.

python -m data_gen graph --size 1M -o graph.txt
python examples/shortest_paths.py graph.txt
"""

import math
import sys
from collections.abc import Iterable, Iterator

import graph_file

import mapreduce as mr

SOURCE = 0


def load(line: str) -> Iterator[tuple[int, float, dict[int, float]]]:
    for vertex, weights in graph_file.parse(line):
        yield vertex, math.inf, weights


def compute(vertex: mr.Vertex, offers: Iterable[float]) -> None:
    best = 0 if vertex.key == SOURCE else min(offers, default=math.inf)
    if best < vertex.value:
        vertex.value = best
        for target, weight in vertex.edges.items():
            vertex.send(target, best + weight)
    vertex.halt()  # A better offer wakes it again.


if __name__ == "__main__":
    mr.supersteps(mr.run(sys.argv[1:], load), compute, combiner=min, output="-")
