"""Cut each user's events into sessions. The shuffle sorts the times: a secondary sort.

python -m data_gen events --size 10M -o events.tsv
python examples/sessions.py events.tsv    # or: mr run examples/sessions.py events.tsv
"""

import sys
from collections.abc import Iterator

import mapreduce as mr

LONGEST_PAUSE = 30 * 60

sort_values = True


def mapper(line: str) -> Iterator[tuple[str, int]]:
    user, time, _action = line.split("\t")
    yield user, int(time)


def reducer(user: str, times: Iterator[int]) -> Iterator[tuple[str, int, int, int]]:
    """Yield each session's user, start, end and number of events."""
    start = end = next(times)
    events = 1
    for time in times:
        if time - end > LONGEST_PAUSE:
            yield user, start, end, events
            start, events = time, 0
        end = time
        events += 1
    yield user, start, end, events


if __name__ == "__main__":
    mr.run(sys.argv[1:], mapper, reducer, sort_values=sort_values, output="-")
