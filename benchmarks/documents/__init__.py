"""Jobs that write a corpus: `python -m benchmarks.documents.ENGINE JOB INPUT OUTPUT`.

INPUT and OUTPUT are folders of documents, each an `id` and a `text`. The jobs are:

filter    keep the texts of at least `LEAST_LENGTH` characters, in zstd JSONL
dedup     keep the first document with each text, in zstd JSONL
parquet   the same filter, in Parquet
"""

LEAST_LENGTH = 1500
