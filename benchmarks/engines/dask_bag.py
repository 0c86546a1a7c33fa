"""Word count on Dask bag."""

import os

import dask
import dask.bag

from benchmarks.engines.jobs import tsv
from benchmarks.machine import CORES


def wordcount(source: str, output: str) -> None:
    size = os.path.getsize(source) // CORES + 1  # Few blocks: each one's result has to be merged.
    lines = dask.bag.read_text(os.path.abspath(source), blocksize=size)
    counts = lines.map(str.split).flatten().frequencies()
    with dask.config.set(scheduler="processes", num_workers=CORES):
        counts.map(tsv).to_textfiles(f"{output}/*", last_endline=True)
