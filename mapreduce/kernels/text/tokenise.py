"""Cuts a window of text into words or lines, in flat passes over a few KiB at a time."""

from importlib import import_module
from typing import Any

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy, memmove, memset
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Ptr, Size, Span, Spans, u32, u64
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.text.edges import BLOCK, STRIDE, EdgeFinder
from cython.cimports.mapreduce.kernels.text.tokenise import HOT_BITS, LINE_FEEDS, Hots

from mapreduce.kernels import is_compiled

OVERREAD = declare(cython.const[Size], 80)  # a block, and then a wide load of a token
KEPT = declare(u64[10], [(1 << 8 * size) - 1 for size in range(9)] + [0])


def _fastest_edge_finder() -> Any:
    if is_compiled("cpu_x86") and import_module("mapreduce.kernels.cpu_x86").has_avx2():
        return import_module("mapreduce.kernels.text.edges_avx2").Avx2EdgeFinder
    return EdgeFinder


EDGE_FINDER = _fastest_edge_finder()


class Tokeniser:
    """Hands the tokens of each window to `take`, in order and in batches.

    If a subclass sets `hot`, the tokens that are found in that table are counted there instead.
    """

    hot: Hots
    seed: u64

    def __init__(self, lines: Flag) -> None:
        self.finder, self.tail = EDGE_FINDER(lines), Buffer()

    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        raise NotImplementedError

    def feed(self, window: memoryview | bytes) -> None:
        """Take the tokens in `window`, which must not end inside one."""
        text: Ptr = start_of(window)
        size: Size = len(window)
        # Wide loads must not pass the end of a mapping, so the last tokens are scanned in a copy.
        rest: Size = self._scan(text, max(size - OVERREAD, 0) // BLOCK * BLOCK)
        self.tail.size = 0
        self.tail.append(text + rest, size - rest)
        memset(self.tail.extend(OVERREAD), 10, OVERREAD)
        self._scan(self.tail.data, size - rest + 1)

    def _scan(self, text: Ptr, size: Size) -> Size:
        """Take the tokens that end in the blocks up to `size`, and return the last one's end."""
        edges: u32[5248]  # those that wait, those of a stride, and slack
        spans: Spans = cast(Spans, address(edges[0]))
        waiting: Size = 0  # tokens
        at: Size = 0
        end: Size = 0
        self.finder.carry = 0
        while at < size:
            count: Size = self.finder.carry
            found: cython.pointer[u32] = edges + 2 * waiting
            count += self.finder.find(text, at, min(at + STRIDE, size), found + count)
            start: u32 = found[count // 2 * 2]  # of the token that runs on, if one does
            end = found[count // 2 * 2 - 1] if count > 1 else end
            waiting += _misses(text, spans + waiting, count // 2, self.hot, self.seed)
            at += STRIDE
            waiting = self._take_batches(text, spans, waiting, at >= size)
            edges[2 * waiting] = start
        return end

    def _take_batches(self, text: Ptr, spans: Spans, count: Size, is_last: Flag) -> Size:
        """Take batches that are at least half full, and move the rest to the start."""
        taken: Size = 0
        while count - taken >= (1 if is_last else BATCH // 2):
            size: Size = min(count - taken, BATCH)
            self.take(text, spans + taken, size)
            taken += size
        if taken:
            memmove(spans, spans + taken, (count - taken) * cython.sizeof(Span))
        return count - taken


@cfunc
@inline
@exceptval(check=False)
def _misses(text: Ptr, spans: Spans, count: Size, hot: Hots, seed: u64) -> Size:
    """Count the tokens that are in their places in `hot`, and keep the spans of the others."""
    index: Size
    kept: Spans = spans
    if not hot:
        return count
    for index in range(count):
        span: Span = spans[index]
        key: u64 = hot_key(text + span.start, span.end - span.start)
        place: Hots = hot + hot_place(key, seed)
        is_hit: Size = place.key == key
        place.number.integer += is_hit
        kept[0] = span
        kept += 1 - is_hit
    return kept - spans


def hot_key(token: Ptr, size: Size) -> u64:
    """Return a token of up to 8 bytes as a number, and a longer one as 0.

    No token holds a line feed, so flipping by those leaves zeros only past its end.
    """
    word: u64 = 0
    memcpy(address(word), token, 8)
    return (word ^ LINE_FEEDS) & KEPT[min(size, 9)]


def hot_place(key: u64, seed: u64) -> Size:
    return key * seed >> 64 - HOT_BITS
