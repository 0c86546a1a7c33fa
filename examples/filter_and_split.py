"""Drop documents that are not prose, and split the rest into train and validation, in one pass.

python -m data_gen documents --size 10M -o documents.jsonl
python examples/filter_and_split.py documents.jsonl corpus.jsonl.zst/

This writes `split=train/` and `split=validation/` in the output folder, and replaces an earlier
run's. A text's hash picks its split, so its copies never land on both sides, and it stays where
it is when the corpus grows.
"""

import sys
import zlib
from collections.abc import Iterator
from typing import Any

import mapreduce as mr

Document = dict[str, Any]

LEAST_WORDS = 50
VALIDATION_PERCENT = 5


def fault_of(text: str) -> str | None:
    """Say why a text is dropped. The rules suit languages that put spaces between words."""
    words = text.split()
    if len(words) < LEAST_WORDS:
        return "too short"
    if sum(any(map(str.isalpha, word)) for word in words) < 0.8 * len(words):
        return "mostly numbers or symbols"
    lines = [line for line in text.splitlines() if line.strip()]
    if len(set(lines)) < 0.7 * len(lines):
        return "repeated lines"
    return None


def mapper(document: Document) -> Iterator[Document]:
    text = document.get("text") or ""
    if fault := fault_of(text):
        mr.counter(f"dropped, {fault}")
        return
    split = "validation" if zlib.crc32(text.encode()) % 100 < VALIDATION_PERCENT else "train"
    mr.counter(split)
    yield document | {"split": split}


if __name__ == "__main__":
    *inputs, output = sys.argv[1:]
    result = mr.run(
        mr.jsonl(inputs), mapper, output=output, partition_by="split", overwrite=True, keep=False
    )
    for name, count in sorted(result.counters.items()):
        print(f"{name}\t{count}")
