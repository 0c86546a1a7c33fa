"""Run one job on one engine, importing no other engine."""

import importlib
import sys

from benchmarks.engines.jobs import JOBS


def main(engine_name: str, job: str, output: str, *inputs: str) -> None:
    engine = importlib.import_module(f"benchmarks.engines.{engine_name}")
    if hasattr(engine, job):
        getattr(engine, job)(*inputs, output)
    else:
        engine.run(JOBS[job], inputs, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
