"""The jobs in Daft."""

import os
import shutil
import sys
from compression import zstd
from pathlib import Path

from benchmarks.documents import LEAST_LENGTH


def main(job: str, source: str, output: str) -> None:
    os.environ |= {"DO_NOT_TRACK": "1", "DAFT_PROGRESS_BAR": "0"}
    import daft  # only now, or it would send telemetry

    frame = (daft.read_parquet if job == "parquet" else daft.read_json)(f"{source}/*")
    if job == "dedup":
        frame = frame.groupby("text").agg(daft.col("id").min())
    else:
        frame = frame.where(daft.col("text").length() >= LEAST_LENGTH)
    if job == "parquet":
        frame.write_parquet(output, compression="zstd")
        return
    for path in frame.write_json(output).to_pydict()["path"]:
        _compress(Path(path.removeprefix("file://")))


def _compress(path: Path) -> None:
    """Daft cannot compress JSON, so this does, on all cores."""
    options = {zstd.CompressionParameter.nb_workers: os.process_cpu_count()}
    with path.open("rb") as plain, zstd.open(f"{path}.zst", "wb", options=options) as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)
    path.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
