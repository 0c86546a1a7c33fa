"""Finds the words, or the lines, in a window of text, 64 bytes at a time.

Bytes are classified in a plain loop that the compiler vectorises; the flags are packed into a
mask; and the bits where the mask changes are the edges of words. Only ASCII separates here:
`spelling` splits at Unicode's other spaces, on the few words that hold any.
"""

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mapreduce.kernels.machine import (
    TOP_BIT,
    Done,
    Flag,
    Ptr,
    Size,
    Spans,
    prefetch,
    trailing_zeros,
    u8,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.table import BATCH

BLOCK = declare(cython.const[Size], 64)
OVERREAD = declare(cython.const[Size], 80)  # a block, and then a wide load of a token
# The CPU's own prefetcher stops at each page, and while tokens are being counted.
READ_AHEAD = declare(cython.const[Size], 4096)
GATHER = declare(cython.const[u64], 0x0102040810204080)  # moves bit 0 of 8 bytes to the top byte


class Tokeniser:
    """Hands the tokens of each window to `take`, in order and in batches."""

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
        edges: u32[2 * 512 + 16]  # a start, its end, the next start, ...
        count: Size = 0
        carry: u64 = 0
        at: Size = 0
        lines: Flag = self.lines
        while at <= size:
            prefetch(text + at + READ_AHEAD)
            inside: u64 = _classify(text + at, True) if lines else _classify(text + at, False)
            if size - at < BLOCK:
                inside &= (cast(u64, 1) << size - at) - 1
            count += _list_bits(inside ^ (inside << 1 | carry), at, edges + count)
            carry = inside >> 63
            at += BLOCK
            if count > 2 * BATCH - BLOCK or at > size:
                self.take(text, cast(Spans, address(edges[0])), count // 2)
                if carry:
                    edges[0] = edges[count - 1]
                count = carry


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


@cfunc
@inline
@exceptval(check=False)
def _list_bits(bits: u64, base: u32, into: cython.pointer[u32]) -> Size:
    """Write the positions of the set bits, and count them.

    Writing eight at a time, needed or not, leaves few branches to mispredict.
    """
    index: Size
    count: Size = _count_bits(bits)
    while bits:
        for index in range(8):
            into[index] = base + trailing_zeros(bits | TOP_BIT)
            bits &= bits - 1
        into += 8
    return count


@cfunc
@inline
@exceptval(check=False)
def _count_bits(bits: u64) -> Size:
    # In a portable x86 build the builtin is a library call, which costs more than this.
    bits -= bits >> 1 & cast(u64, 0x5555555555555555)
    bits = (bits & cast(u64, 0x3333333333333333)) + (bits >> 2 & cast(u64, 0x3333333333333333))
    return (bits + (bits >> 4) & cast(u64, 0x0F0F0F0F0F0F0F0F)) * cast(
        u64, 0x0101010101010101
    ) >> 56
