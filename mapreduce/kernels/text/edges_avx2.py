"""`edges.py` for x86-64 with AVX2. Only this kernel is built for more than the baseline."""

import cython
from cython import cast, cclass, cfunc, exceptval, final, inline
from cython.cimports.mapreduce.kernels.c_types import (
    Flag,
    Ptr,
    Size,
    count_bits,
    prefetch,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.text.edges import BLOCK, STRIDE, EdgeFinder
from cython.cimports.mapreduce.kernels.text.edges_avx2 import (
    Vector,
    add,
    either,
    is_equal,
    is_greater,
    load,
    lowest_bit,
    repeat,
    top_bits,
)


@final
@cclass
class Avx2EdgeFinder(EdgeFinder):
    usual: Size  # the edges that are written for every block; a loop of one length is predicted

    @cfunc
    @exceptval(check=False)
    def find(self, text: Ptr, at: Size, end: Size, edges: cython.pointer[u32]) -> Size:
        first: cython.pointer[u32] = edges
        carry: u64 = self.carry  # type: ignore[has-type]
        lines: Flag = self.lines
        usual: Size = self.usual
        blocks: Size = (end - at) // BLOCK + 1
        while at < end:
            prefetch(text + at + STRIDE)  # the CPU's own prefetcher stops at each page
            inside: u64 = ~(_spaces(text + at, lines) | _spaces(text + at + 32, lines) << 32)
            changes: u64 = inside ^ (inside << 1 | carry)
            carry = inside >> 63
            count: Size = count_bits(changes)
            _write_edges(changes, at, edges, max(count, usual))
            edges += count
            at += BLOCK
        self.carry, self.usual = carry, min((edges - first) * 5 // (4 * blocks) + 2, BLOCK)
        return edges - first


@cfunc
@inline
@exceptval(check=False)
def _write_edges(changes: u64, at: u32, edges: cython.pointer[u32], least: Size) -> cython.void:
    index: Size
    end: cython.pointer[u32] = edges + least
    while edges < end:
        for index in range(4):
            edges[index] = at + cast(u32, lowest_bit(changes))
            changes &= changes - 1
        edges += 4


@cfunc
@inline
@exceptval(check=False)
def _spaces(text: Ptr, lines: Flag) -> u64:
    """Return a bit for each of 32 bytes, set if it separates tokens."""
    block: Vector = load(cast(cython.pointer[Vector], text))
    if lines:
        return cast(u32, top_bits(either(is_equal(block, repeat(10)), is_equal(block, repeat(13)))))
    # Each sum moves one range of five to the greatest signed bytes.
    controls: Vector = is_greater(add(block, repeat(127 - 13)), repeat(122))
    others: Vector = is_greater(add(block, repeat(127 - 32)), repeat(122))
    return cast(u32, top_bits(either(controls, others)))
