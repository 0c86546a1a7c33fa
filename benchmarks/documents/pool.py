"""The filter by hand, with a task for each shard. It copies the lines that it keeps."""

import io
import multiprocessing
import sys
from compression import zstd
from pathlib import Path

import orjson

from benchmarks.documents import LEAST_LENGTH

_BUFFER = 1 << 18


def filter_shard(source: Path, target: Path) -> None:
    with (
        io.BufferedReader(zstd.open(source), _BUFFER) as lines,
        io.BufferedWriter(zstd.open(target, "wb", level=1), _BUFFER) as kept,
    ):
        for line in lines:
            if len(orjson.loads(line)["text"]) >= LEAST_LENGTH:
                kept.write(line)


def main(_job: str, source: str, output: str) -> None:
    Path(output).mkdir()
    shards = [(shard, Path(output, shard.name)) for shard in Path(source).iterdir()]
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.starmap(filter_shard, shards, chunksize=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
