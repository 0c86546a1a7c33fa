"""Sort lines by their first field, stably. Output is in key order, so the shuffle does it all.

python -m data_gen sort --size 10M -o records.txt
python examples/total_sort.py records.txt    # or: mr run examples/total_sort.py records.txt
"""

import sys
from collections.abc import Iterator

import mapreduce as mr


def mapper(line: str) -> Iterator[tuple[str, str]]:
    yield line.partition("\t")[0], line


def reducer(_key: str, lines: Iterator[str]) -> Iterator[str]:
    return lines


if __name__ == "__main__":
    mr.run(sys.argv[1:], mapper, reducer, output="-")
