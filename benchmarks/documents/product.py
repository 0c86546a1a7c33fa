"""The jobs in mapreduce."""

import sys

import xxhash

import mapreduce as mr
from benchmarks.documents import LEAST_LENGTH


def long_enough(document):
    if len(document["text"]) >= LEAST_LENGTH:
        yield document


def fingerprinted(document):
    yield xxhash.xxh3_128_digest(document["text"].encode()), document


def first(_fingerprint, copies):
    yield next(copies)


def main(job: str, source: str, output: str) -> None:
    read, extensions = (mr.parquet, "parquet") if job == "parquet" else (mr.jsonl, "jsonl.zst")
    functions = (fingerprinted, first) if job == "dedup" else (long_enough,)
    folder = f"{output}/kept.{extensions}/"
    mr.run(read(source), *functions, output=folder, keep=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
