"""Run one job on one engine, importing no other engine."""

import importlib
import statistics
import sys
import timeit
from itertools import count

from benchmarks.engines.jobs import JOBS

_WARM_RUNS = 9


def main(engine_name: str, job: str, output: str, *inputs: str) -> None:
    engine = importlib.import_module(f"benchmarks.engines.{engine_name}")
    if job == "pagerank":
        engine.pagerank(*inputs, output)
    elif job == "round":
        print(engine.tiny_round(output))
    elif job == "warm":
        outputs = (f"{output}.{number}" for number in count())

        def trivial() -> None:
            engine.run(JOBS["wordcount"], inputs, next(outputs))

        engine.run(JOBS["wordcount"], inputs, output)
        print(statistics.median(timeit.repeat(trivial, number=1, repeat=_WARM_RUNS)))
    else:
        engine.run(JOBS[job], inputs, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
