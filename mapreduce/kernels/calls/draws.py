"""The numbers of `mr.random`: a SplitMix64 sequence for each call of a user's function.

The loop that makes the calls only notes the record's `index` or the `key`, and zeroes `count`.
All other work waits for a draw.
"""

from collections.abc import Callable, Sequence
from typing import Any

import cython
from cython import NULL, address, cfunc, declare, exceptval, inline
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import Ptr, Size, u64

from mapreduce.callbacks.task_state import refuse_draw

# Written as negative numbers, since C warns of a literal that only an unsigned type can hold.
STEP = declare(cython.const[u64], 0x9E3779B97F4A7C15 - (1 << 64))
FIRST_MIXER = declare(cython.const[u64], 0xBF58476D1CE4E5B9 - (1 << 64))
SECOND_MIXER = declare(cython.const[u64], 0x94D049BB133111EB - (1 << 64))


class Draws:
    """A task's random number generator, seeded afresh by each record's place or each key."""

    key: Ptr  # encoded; NULL outside a reducer or compute
    key_size: Size
    find_offsets: Any  # None outside a mapper
    offsets: Any
    index: Size  # of the mapper's record in its batch
    count: Size  # of the current call's draws
    bans: Size  # above 0 while a combiner or a sort key runs, in the middle of such a call

    def __init__(self, seed: u64) -> None:
        self.seed = self.scope = _absorb(0, seed)

    def begin_batch(self, source: u64, file: u64, offsets: Callable[[], Sequence[int]]) -> None:
        self.scope, self.find_offsets = _absorb(_absorb(self.seed, source), file), offsets

    def end_batch(self) -> None:
        self.scope, self.find_offsets, self.offsets = self.seed, None, None

    def begin_superstep(self, number: u64) -> None:
        self.scope = _absorb(self.seed, ~number)

    def draw(self) -> float:
        if self.bans or (self.key == NULL and self.find_offsets is None):
            refuse_draw()
        if not self.count:
            self.has_drawn = True
            self.state = self._first_state()
        self.count += 1
        self.state += STEP
        return cython.cast(cython.double, _mix(self.state) >> 11) / 9007199254740992.0  # 2**53

    def _first_state(self) -> u64:
        if self.key != NULL:
            return _absorb_bytes(self.scope, self.key, self.key_size)
        if self.offsets is None:
            self.offsets = self.find_offsets()
        return _absorb(self.scope, self.offsets[self.index])


@cfunc
@exceptval(check=False)
def _absorb_bytes(state: u64, data: Ptr, size: Size) -> u64:
    at: Size
    state = _absorb(~state, size)
    for at in range(0, size, 8):
        word: u64 = 0
        memcpy(address(word), data + at, min(size - at, 8))
        state = _absorb(state, word)
    return state


@cfunc
@inline
@exceptval(check=False)
def _absorb(state: u64, word: u64) -> u64:
    return _mix(_mix(state + STEP) ^ word)


@cfunc
@inline
@exceptval(check=False)
def _mix(bits: u64) -> u64:
    bits = (bits ^ (bits >> 30)) * FIRST_MIXER
    bits = (bits ^ (bits >> 27)) * SECOND_MIXER
    return bits ^ (bits >> 31)
