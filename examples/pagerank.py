"""PageRank, until the ranks settle. Counters carry the global sums from one superstep to the next.

python -m data_gen graph --size 1M -o graph.txt
python examples/pagerank.py graph.txt
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import graph_file

import mapreduce as mr

DAMPING = 0.85
TOLERANCE = 1e-10  # For the sum of all changes in one superstep.


def load(line: str) -> Iterator[tuple[int, float, list[int]]]:
    for vertex, weights in graph_file.parse(line):
        yield vertex, 0.0, list(weights)


def compute(size: int, vertex: mr.Vertex, shares: Iterable[float]) -> None:
    if vertex.superstep == 0:
        rank = 1 / size
    else:
        received = sum(shares) + vertex.totals["dangling"] / size
        rank = (1 - DAMPING) / size + DAMPING * received
    mr.counter("change", abs(rank - vertex.value))
    vertex.value = rank
    if vertex.edges:
        vertex.send_all(rank / len(vertex.edges))
    else:
        mr.counter("dangling", rank)  # A vertex without edges shares its rank with everyone.


def settled(totals: Mapping[str, float]) -> bool:
    return totals["change"] < TOLERANCE


if __name__ == "__main__":
    graph = mr.run(sys.argv[1:], load)
    mr.supersteps(graph, partial(compute, len(graph)), combiner=sum, until=settled, output="-")
