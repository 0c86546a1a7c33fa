"""A stable radix sort of fixed-width entries: a key's prefix and its record's address.

Entries are ordered by their prefixes, without a look at the records. Those that tie take the next
bytes of their keys as new prefixes, so the time is linear in the bytes that tell keys apart.
"""

import cython
from cython import address, cast, cfunc, declare, inline, sizeof
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mapreduce.kernels.machine import (
    Done,
    Flag,
    Ptr,
    Size,
    leading_zeros,
    prefetch,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.records import (
    KEY_GOES_ON,
    PREFIX_BYTES,
    Record,
    prefix_of,
    read_record,
)
from cython.cimports.mapreduce.kernels.sort import Entries, Entry

FEW = declare(
    cython.const[Size], 32
)  # up to here, ranking each entry against all others beats a radix pass


def sort_entries(entries: Entries, spare: Entries, count: Size, depth: Size) -> Done:
    """Sort entries whose keys agree up to `depth`, and whose prefixes are taken from there."""
    while count > 1:
        _sort_prefixes(entries, spare, count, False)
        # Recursing only into ties of at most half the entries keeps the stack shallow.
        largest: Entries = entries
        largest_count: Size = 0
        start: Size = 0
        while start < count - 1:
            tied: Size = _count_ties(entries + start, count - start)
            if tied > 1 and entries[start].prefix & 0xFF == KEY_GOES_ON:
                if tied > count // 2:
                    largest, largest_count = entries + start, tied
                else:
                    sort_entries(
                        entries + start, spare, tied, _deepen(entries + start, tied, depth)
                    )
            start += tied
        entries, count = largest, largest_count
        if count:
            depth = _deepen(entries, count, depth)


@cfunc
@inline
def _count_ties(entries: Entries, count: Size) -> Size:
    tied: Size = 1
    while tied < count and entries[tied].prefix == entries[0].prefix:
        tied += 1
    return tied


@cfunc
def _deepen(entries: Entries, count: Size, depth: Size) -> Size:
    """Give tied entries new prefixes, from past the bytes that all share. Return that depth."""
    record: Record
    index: Size
    depth = _shared_depth(entries, count, depth + PREFIX_BYTES)
    for index in range(count):
        prefetch(entries[min(index + 16, count - 1)].record + depth)
        read_record(entries[index].record, address(record))
        entries[index].prefix = prefix_of(record.key + depth, record.key_size - depth)
    return depth


@cfunc
def _shared_depth(entries: Entries, count: Size, depth: Size) -> Size:
    """Return how far all keys agree. Doubling steps waste no more than they have gained."""
    first: Record
    other: Record
    index: Size
    read_record(entries[0].record, address(first))
    step: Size = 64
    while True:
        shared: Size = min(first.key_size - depth, step)
        for index in range(1, count):
            prefetch(entries[min(index + 16, count - 1)].record + depth)
            read_record(entries[index].record, address(other))
            shared = _agreeing(
                first.key + depth, other.key + depth, min(shared, other.key_size - depth)
            )
            if not shared:
                break
        depth += shared
        if shared < step:
            return depth
        step *= 2


@cfunc
@inline
def _agreeing(left: Ptr, right: Ptr, size: Size) -> Size:
    if memcmp(left, right, size) == 0:
        return size
    same: Size = 0
    while left[same] == right[same]:
        same += 1
    return same


@cfunc
def _sort_prefixes(entries: Entries, other: Entries, count: Size, into_other: Flag) -> Done:
    """Sort by prefix. Passes alternate between the two arrays; `into_other` says where to end."""
    ends: u32[256]
    index: Size
    differing: u64 = 0
    for index in range(1, count):
        differing |= entries[index].prefix ^ entries[0].prefix
    if not differing:
        if into_other:
            memcpy(other, entries, count * sizeof(Entry))
    elif count <= FEW and not differing >> 59:
        _rank(entries, other, count)
        if not into_other:
            memcpy(entries, other, count * sizeof(Entry))
    else:
        _distribute(entries, other, count, max(56 - leading_zeros(differing), 0), ends)
        start: Size = 0
        for index in range(256):
            if ends[index] > start:
                _sort_prefixes(other + start, entries + start, ends[index] - start, not into_other)
                start = ends[index]


@cfunc
@inline
def _distribute(
    entries: Entries, into: Entries, count: Size, shift: Size, ends: cython.pointer[u32]
) -> Done:
    """Copy entries in the order of 8 bits of their prefixes, and note where each digit ends."""
    index: Size
    memset(ends, 0, 256 * 4)
    for index in range(count):
        ends[entries[index].prefix >> shift & 0xFF] += 1
    start: u32 = 0
    for index in range(256):
        ends[index], start = start, start + ends[index]
    for index in range(count):
        digit: Size = entries[index].prefix >> shift & 0xFF
        into[ends[digit]] = entries[index]
        ends[digit] += 1


@cfunc
@inline
def _rank(entries: Entries, into: Entries, count: Size) -> Done:
    """Place each entry by counting the smaller ones, which leaves no branch to mispredict.

    The prefixes share their top 5 bits, so those make way for an index that breaks ties.
    """
    keys: u64[32]
    index: Size
    rival: Size
    for index in range(count):
        keys[index] = entries[index].prefix << 5 | cast(u64, index)
    for index in range(count):
        rank: Size = 0
        for rival in range(count):
            rank += keys[rival] < keys[index]
        into[rank] = entries[index]
