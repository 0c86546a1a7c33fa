"""The jobs on this project's engine. `$CHECKPOINT` may name a checkpoint."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import mapreduce as mr
from benchmarks.engines.jobs import ROUNDS, Job, damped, links


def run(job: Job, inputs: Sequence[str], output: str) -> None:
    sources = list(zip(inputs, job.mappers, strict=True))
    combiner, checkpoint = None if job.reducer else sum, os.environ.get("CHECKPOINT")
    mr.run(sources, reducer=job.reducer, combiner=combiner, output=output, checkpoint=checkpoint)


def pagerank(graph: str, output: str) -> None:
    mr.supersteps(mr.run(graph, vertices), _step, combiner=sum, max_steps=ROUNDS + 1, output=output)


def vertices(line: str) -> Iterator[tuple[int, float, list[int]]]:
    vertex, targets = links(line)
    yield vertex, 1.0, targets


def _step(vertex: Any, shares: Iterable[float]) -> None:
    if vertex.superstep > 0:
        vertex.value = damped(sum(shares))
    if vertex.superstep < ROUNDS and vertex.edges:
        vertex.send_all(vertex.value / len(vertex.edges))
