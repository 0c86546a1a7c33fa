"""Notes the highest counts in a stream, and how many keys have each count, for the report."""

from collections import Counter
from heapq import heappush, heappushpop

import cython
from cython import cclass, cfunc, declare, exceptval, final
from cython.cimports.mapreduce.kernels.c_types import Size, i64
from cython.cimports.mapreduce.kernels.codec.values import read_count
from cython.cimports.mapreduce.kernels.records import NO_RECORD, RecordPtr, Stream

SMALL = declare(cython.const[Size], 256)


@final
@cclass
class CountHistogram(Stream):
    """Passes `stream` on. Of a key it notes only the first `longest` bytes."""

    stream: Stream
    places: Size
    longest: Size
    seen: Size
    floor: i64
    small: i64[256]
    large: Counter[int]
    best: list[tuple[int, int, bytes]]  # a heap of (count, -position, key)

    def __init__(self, stream: Stream, places: Size, longest: Size) -> None:
        self.stream, self.places, self.longest = stream, places, longest
        self.large, self.best = Counter(), []

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        record: RecordPtr = self.stream.next()
        if not record:
            return record
        count: i64 = read_count(record.value)
        self.seen += 1
        if count < SMALL:
            self.small[count] += 1
        else:
            self.large[count] += 1
        if count > self.floor:
            entry = count, -self.seen, record.key[: min(record.key_size, self.longest)]
            if len(self.best) < self.places:
                heappush(self.best, entry)
            else:
                heappushpop(self.best, entry)
                self.floor = self.best[0][0]
        return record

    def result(self) -> tuple[list[tuple[bytes, int]], Counter[int]]:
        """Return the most frequent keys with their counts, and the number of keys by count."""
        small = Counter({count: keys for count, keys in enumerate(self.small) if keys})
        return [(key, count) for count, _, key in self.best], small + self.large
