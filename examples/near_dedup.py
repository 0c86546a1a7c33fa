"""Keep one document of each group of near-duplicates, found with MinHash.

python -m data_gen documents --size 10M -o documents.jsonl
python examples/near_dedup.py documents.jsonl unique.jsonl.zst/

Two texts match if a band of their signatures is equal. With a Jaccard similarity s between their
sets of five-word shingles, the chance is 1 - (1 - s ** ROWS) ** BANDS: 5% at 0.5, 56% at 0.7 and
92% at 0.8. Matches are chained into groups. A document needs only a `text`, with spaces between
its words. The output is in the order of the texts' fingerprints.
"""

import re
import sys
from collections.abc import Iterator
from itertools import batched
from typing import Any

import components
import numpy as np
import xxhash

import mapreduce as mr

Document = dict[str, Any]

SHINGLE_WORDS = 5
BANDS, ROWS = 14, 8
# Multiplying by an odd number permutes the 64-bit hashes.
MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=BANDS * ROWS, dtype=np.uint64) | 1


def fingerprint(document: Document) -> bytes:
    return xxhash.xxh3_128_digest(document["text"].encode())


def signature(text: str) -> np.ndarray:
    """Return the least hash of the text's shingles under each permutation."""
    words = re.findall(r"\w+", text.casefold()) or [text]
    starts = range(max(len(words) - SHINGLE_WORDS, 0) + 1)
    shingles = (" ".join(words[start : start + SHINGLE_WORDS]).encode() for start in starts)
    least = np.full_like(MULTIPLIERS, 2**64 - 1)
    # In batches, so that a book needs little memory.
    for hashes in batched(map(xxhash.xxh3_64_intdigest, shingles), 4096, strict=False):
        least = np.minimum(least, np.outer(np.array(hashes, np.uint64), MULTIPLIERS).min(axis=0))
    return least


def bands(document: Document) -> Iterator[tuple[bytes, bytes]]:
    text = fingerprint(document)
    for band in signature(document["text"]).reshape(BANDS, ROWS):
        yield xxhash.xxh3_128_digest(band.tobytes()), text


def matches(_band: bytes, texts: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Link each text to the first, which connects them as well as all pairs would."""
    first = next(texts)
    for text in texts:
        if text != first:
            yield first, text
            yield text, first


def unwanted(labelled: tuple[bytes, bytes]) -> Iterator[tuple[bytes, None]]:
    text, least_of_group = labelled
    if text != least_of_group:
        yield text, None


def fingerprinted(document: Document) -> Iterator[tuple[bytes, Document]]:
    yield fingerprint(document), document


def keep(_text: bytes, copies: Iterator[Document | None]) -> Iterator[Document]:
    # Values arrive in input order, so the None of an unwanted text comes first.
    if (document := next(copies)) is not None:
        yield document


if __name__ == "__main__":
    *inputs, output = sys.argv[1:]
    documents = mr.jsonl(inputs)
    graph = mr.run(mr.run(documents, bands, matches), reducer=components.undirected)
    groups = mr.supersteps(graph, components.compute, combiner=min)
    kept = mr.run(
        [(groups, unwanted), (documents, fingerprinted)], reducer=keep, output=output, keep=False
    )
    print(f"kept {len(kept):,} documents")
