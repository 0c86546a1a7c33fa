"""Finds where words, or lines, start and end, on any CPU. `edges_avx2.py` is faster on some.

Bytes are classified in a plain loop that the compiler vectorises; the flags are packed into a
mask; and the bits where the mask changes are the edges. Only ASCII separates here:
`normalize.py` splits at Unicode's other spaces, on the few words that hold any.
"""

import cython
from cython import address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import Flag, Ptr, Size, trailing_zeros, u8, u32, u64
from cython.cimports.mapreduce.kernels.text.edges import BLOCK

GATHER = declare(cython.const[u64], 0x0102040810204080)  # moves bit 0 of 8 bytes to the top byte


class EdgeFinder:
    """Finds the edges in one stride of a text after another."""

    carry: u64

    def __init__(self, lines: Flag) -> None:
        self.lines = lines

    def find(self, text: Ptr, at: Size, end: Size, edges: cython.pointer[u32]) -> Size:
        """Note the edges in the blocks from `at` up to `end`, and return how many there are.

        A block's worth of places after the last may be scribbled on.
        """
        count: Size = 0
        while at < end:
            inside: u64 = _classify(text + at, self.lines)
            changes: u64 = inside ^ (inside << 1 | self.carry)
            self.carry = inside >> 63
            while changes:
                edges[count] = at + trailing_zeros(changes)
                changes &= changes - 1
                count += 1
            at += BLOCK
        return count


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
def _is_inside(byte: u8, lines: Flag) -> u8:
    if lines:
        return (byte != 10) & (byte != 13)
    # What str.split splits at in ASCII: 9 to 13, and 28 to 32.
    return (cast(u8, byte - 9) > 4) & (cast(u8, byte - 28) > 4)
