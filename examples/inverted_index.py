"""For each word, the ids of the documents that hold it.

python -m data_gen documents --size 10M -o documents.jsonl
python examples/inverted_index.py documents.jsonl    # or through `mr run`
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import mapreduce as mr

reader = mr.jsonl


def mapper(document: dict[str, Any]) -> Iterator[tuple[str, int]]:
    for word in set(document["text"].split()):
        yield word, document["id"]


def reducer(word: str, ids: Iterable[int]) -> Iterator[tuple[str, list[int]]]:
    yield word, list(ids)  # Values arrive in input order, so there is nothing to sort.


if __name__ == "__main__":
    mr.run(reader(sys.argv[1:]), mapper, reducer, output="-")
