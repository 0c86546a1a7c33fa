"""Keep the first document with each text. They come out in the order of their fingerprints.

python -m data_gen documents --size 10M -o documents.jsonl
python examples/dedup.py documents.jsonl    # or: mr run examples/dedup.py documents.jsonl
"""

import hashlib
import sys
from collections.abc import Iterator
from typing import Any

import mapreduce as mr

Document = dict[str, Any]

reader = mr.jsonl


def mapper(document: Document) -> Iterator[tuple[bytes, Document]]:
    yield hashlib.blake2b(document["text"].encode(), digest_size=16).digest(), document


def reducer(_fingerprint: bytes, copies: Iterator[Document]) -> Iterator[Document]:
    yield next(copies)  # Values arrive in input order.


if __name__ == "__main__":
    mr.run(reader(sys.argv[1:]), mapper, reducer, output="-", format="jsonl")
