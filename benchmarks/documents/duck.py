"""The jobs in DuckDB."""

import sys

import duckdb

from benchmarks.documents import LEAST_LENGTH

_JSONL = "read_ndjson($input, columns = {id: 'BIGINT', text: 'VARCHAR'})"
_AS_JSONL = "FORMAT json, COMPRESSION zstd"
_FILTER = f"WHERE length(text) >= {LEAST_LENGTH}"
JOBS = {
    "filter": (f"FROM {_JSONL} {_FILTER}", _AS_JSONL),
    "dedup": (f"SELECT min(id) AS id, text FROM {_JSONL} GROUP BY text", _AS_JSONL),
    "parquet": (f"FROM read_parquet($input) {_FILTER}", "FORMAT parquet, COMPRESSION zstd"),
}


def main(job: str, source: str, output: str) -> None:
    query, options = JOBS[job]
    settings = {"autoinstall_known_extensions": False, "preserve_insertion_order": False}
    duckdb.connect(config=settings).execute(
        f"COPY ({query}) TO '{output}' ({options}, PER_THREAD_OUTPUT)", {"input": f"{source}/*"}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
