"""Requests and bytes for each page of an access log: a combiner of your own, and a counter.

python -m data_gen log --size 10M -o access.log
python examples/traffic.py access.log    # or: mr run examples/traffic.py access.log
"""

import re
import sys
from collections.abc import Iterable, Iterator

import mapreduce as mr

REQUEST = re.compile(r'"[A-Z]+ (?P<page>\S+)[^"]*" \d{3} (?P<size>\d+)?')

Traffic = tuple[int, int]  # Requests and bytes.


def mapper(line: str) -> Iterator[tuple[str, Traffic]]:
    if request := REQUEST.search(line):
        yield request["page"], (1, int(request["size"] or 0))
    else:
        mr.counter("unparsed lines")


def combiner(parts: Iterable[Traffic]) -> Traffic:
    requests, sizes = zip(*parts, strict=True)
    return sum(requests), sum(sizes)


if __name__ == "__main__":
    result = mr.run(sys.argv[1:], mapper, combiner=combiner, output="-")
    for name, count in result.counters.items():
        print(f"{name}: {count}", file=sys.stderr)
