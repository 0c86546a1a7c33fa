"""Count words with a mapper and a combiner. `mr wordcount` does this faster.

python -m data_gen zipf --size 10M -o text.txt
python examples/wordcount.py text.txt    # or: mr run examples/wordcount.py text.txt
"""

import sys
from collections.abc import Iterator

import mapreduce as mr


def mapper(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


combiner = sum

if __name__ == "__main__":
    mr.run(sys.argv[1:], mapper, combiner=combiner, output="-")
