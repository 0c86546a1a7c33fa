"""The twenty commonest pairs of adjacent words: `mr.count` ranks whatever keys you give it.

python -m data_gen zipf --size 10M -o text.txt
python examples/ngrams.py text.txt
"""

import sys
from collections.abc import Iterator
from itertools import pairwise

import mapreduce as mr


def bigrams(line: str) -> Iterator[tuple[str, str]]:
    return pairwise(line.split())


if __name__ == "__main__":
    mr.count(sys.argv[1:], bigrams, top=20, output="-")
