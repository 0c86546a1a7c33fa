"""Finds the words, or the lines, in a window of text, 64 bytes at a time.

Bytes are classified in a plain loop that the compiler vectorises; the flags are packed into a
mask; and the bits where the mask changes are the edges of words. Only ASCII separates here:
`normalize.py` splits at Unicode's other spaces, on the few words that hold any.
"""

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mapreduce.kernels.c_types import (
    TOP_BIT,
    Done,
    Flag,
    Ptr,
    Size,
    Span,
    Spans,
    prefetch,
    trailing_zeros,
    u8,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.text.tokenise import HOT_BITS, LINE_FEEDS, Hots, Scan

BLOCK = declare(cython.const[Size], 64)
OVERREAD = declare(cython.const[Size], 80)  # a block, and then a wide load of a token
# The CPU's own prefetcher stops at each page, and while tokens are being counted.
READ_AHEAD = declare(cython.const[Size], 4096)
GATHER = declare(cython.const[u64], 0x0102040810204080)  # moves bit 0 of 8 bytes to the top byte
KEPT = declare(u64[10], [(1 << 8 * size) - 1 for size in range(9)] + [0])


class Tokeniser:
    """Hands the tokens of each window to `take`, in order and in batches.

    If a subclass sets `hot`, the tokens that are found in that table are counted there instead.
    """

    hot: Hots
    seed: u64

    def __init__(self, lines: Flag) -> None:
        self.lines, self.tail = lines, Buffer()

    def take(self, text: Ptr, spans: Spans, count: Size) -> Done:
        raise NotImplementedError

    def feed(self, window: memoryview | bytes) -> None:
        """Take the tokens in `window`, which must not end inside one."""
        text: Ptr = start_of(window)
        size: Size = len(window)
        # Wide loads must not pass the end of a mapping, so the last tokens are scanned in a copy.
        body: Size = max(size - OVERREAD, 0)
        while body and _is_inside(text[body], self.lines) >= _is_inside(text[body - 1], self.lines):
            body -= 1  # back to the end of a token
        if body:
            self._scan(text, body)
        self.tail.size = 0
        self.tail.append(text + body, size - body)
        memset(self.tail.extend(OVERREAD), 0, OVERREAD)
        self._scan(self.tail.data, size - body)

    def _scan(self, text: Ptr, size: Size) -> Done:
        spans: Span[512]
        scan: Scan = Scan(text, size, 0, 0, 0)
        while scan.at <= size:
            # Each call has constants in place of two flags, and so is compiled by itself.
            if self.hot == NULL:
                count: Size = _fill(address(scan), spans, self.lines, NULL, 0)
            elif self.lines:
                count = _fill(address(scan), spans, True, self.hot, self.seed)
            else:
                count = _fill(address(scan), spans, False, self.hot, self.seed)
            self.take(text, spans, count)


@cfunc
@inline
@exceptval(check=False)
def _fill(scan: cython.pointer[Scan], spans: Spans, lines: Flag, hot: Hots, seed: u64) -> Size:
    """Scan on until `spans` is nearly full or the text ends, and return how many there are."""
    text: Ptr = scan.text
    size: Size = scan.size
    at: Size = scan.at
    start: Size = scan.start
    carry: u64 = scan.carry
    span: Spans = spans
    while at <= size and span - spans <= BATCH - BLOCK // 2:
        prefetch(text + at + READ_AHEAD)
        inside: u64 = _classify(text + at, lines)
        if size - at < BLOCK:
            inside &= (cast(u64, 1) << size - at) - 1
        starts: u64 = inside & ~(inside << 1 | carry)
        ends: u64 = ~inside & (inside << 1 | carry)
        start = start if carry else at + _first(starts)
        starts &= starts - (1 - carry)
        while ends:
            end: Size = at + cast(u32, trailing_zeros(ends))
            span[0] = Span(start, end)
            span += _misses(hot, seed, hot_key(text + start, end - start)) if hot else 1
            start = at + _first(starts)
            starts &= starts - 1
            ends &= ends - 1
        carry = inside >> 63
        at += BLOCK
    scan.at, scan.start, scan.carry = at, start, carry
    return span - spans


@cfunc
@inline
@exceptval(check=False)
def _first(bits: u64) -> u32:
    return trailing_zeros(bits | TOP_BIT)


@cfunc
@inline
@exceptval(check=False)
def _misses(hot: Hots, seed: u64, key: u64) -> Size:
    """Count a key if it is in its place. Return 1 if it is not."""
    place: Hots = hot + hot_place(key, seed)
    misses: Size = place.key != key
    place.number.integer += 1 - misses
    return misses


def hot_key(token: Ptr, size: Size) -> u64:
    """Return a token of up to 8 bytes as a number, and a longer one as 0.

    No token holds a line feed, so flipping by those leaves zeros only past its end.
    """
    word: u64 = 0
    memcpy(address(word), token, 8)
    return (word ^ LINE_FEEDS) & KEPT[min(size, 9)]


def hot_place(key: u64, seed: u64) -> Size:
    return key * seed >> 64 - HOT_BITS


@cfunc
@inline
@exceptval(check=False)
def _is_inside(byte: u8, lines: Flag) -> u8:
    if lines:
        return (byte != 10) & (byte != 13)
    # What str.split splits at in ASCII: 9 to 13, and 28 to 32.
    return (cast(u8, byte - 9) > 4) & (cast(u8, byte - 28) > 4)


@cfunc
@inline
@exceptval(check=False)
def _classify(block: Ptr, lines: Flag) -> u64:
    """Return a bit for each of 64 bytes, set if it is inside a token."""
    flags: u8[64]
    eight: u64 = 0
    index: Size
    mask: u64 = 0
    for index in range(64):
        flags[index] = _is_inside(block[index], lines)
    for index in range(8):
        memcpy(address(eight), flags + 8 * index, 8)
        mask |= eight * GATHER >> 56 << 8 * index
    return mask
