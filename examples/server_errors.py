"""Keep an access log's 5xx lines. With only a mapper there is no shuffle, and the order is kept.

python -m data_gen log --size 10M -o access.log
python examples/server_errors.py access.log    # or: mr run examples/server_errors.py access.log
"""

import re
import sys
from collections.abc import Iterator

import mapreduce as mr

SERVER_ERROR = re.compile(r'" 5\d\d ')


def mapper(line: str) -> Iterator[str]:
    if SERVER_ERROR.search(line):
        yield line


if __name__ == "__main__":
    mr.run(sys.argv[1:], mapper, output="-")
