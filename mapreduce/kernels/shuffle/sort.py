"""A stable radix sort of fixed-width entries: a key's prefix and its record's address.

Entries are ordered by their prefixes, without a look at the records. Those that tie take the next
bytes of their keys as new prefixes, so the time is linear in the bytes that tell keys apart.
"""

import cython
from cython import address, cfunc, declare, exceptval, inline, sizeof
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.mapreduce.kernels.c_types import (
    Done,
    Flag,
    Ptr,
    Size,
    leading_zeros,
    prefetch,
    trailing_zeros,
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
from cython.cimports.mapreduce.kernels.shuffle.sort import Entries, Entry

# Up to this many, ranking each entry against all others beats a radix pass.
FEW = declare(cython.const[Size], 24)
WIDEST = declare(cython.const[Size], 16)  # bits in a digit
places = declare(u32[65536])  # by digit; no Python code runs during a pass, so all sorts share it


def sort_prefixes(entries: Entries, spare: Entries, count: Size) -> Done:
    _sort_prefixes(entries, spare, count, _differing(entries, count), False)


def break_ties(entries: Entries, spare: Entries, count: Size, depth: Size) -> Done:
    """Finish sorting entries that agree up to `depth`, and are in order of prefixes from there."""
    while count:
        # Recursing only into ties of at most half the entries keeps the stack shallow.
        largest: Entries = entries
        largest_count: Size = 0
        start: Size = 0
        while start < count - 1:
            ties: Entries = entries + start
            tied: Size = _count_ties(ties, count - start)
            if tied > 1 and ties.prefix & 0xFF == KEY_GOES_ON:
                if tied > count // 2:
                    largest, largest_count = ties, tied
                else:
                    break_ties(ties, spare, tied, _deepen(ties, spare, tied, depth))
            start += tied
        entries, count = largest, largest_count
        if count:
            depth = _deepen(entries, spare, count, depth)


@cfunc
@inline
@exceptval(check=False)
def _count_ties(entries: Entries, count: Size) -> Size:
    tied: Size = 1
    while tied < count and entries[tied].prefix == entries[0].prefix:
        tied += 1
    return tied


@cfunc
def _deepen(entries: Entries, spare: Entries, count: Size, depth: Size) -> Size:
    """Sort tied entries by new prefixes, from past the bytes that all share. Return that depth."""
    record: Record
    index: Size
    depth = _shared_depth(entries, count, depth + PREFIX_BYTES)
    for index in range(count):
        _fetch(entries[min(index + 16, count - 1)].record, depth)
        read_record(entries[index].record, address(record))
        entries[index].prefix = prefix_of(record.key + depth, record.key_size - depth)
    sort_prefixes(entries, spare, count)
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
            _fetch(entries[min(index + 16, count - 1)].record, depth)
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
@exceptval(check=False)
def _fetch(record: Ptr, depth: Size) -> Done:
    """Ask for a record's header, and for the bytes of its key from `depth` on."""
    prefetch(record)
    prefetch(record + depth)
    prefetch(record + depth + 48)


@cfunc
@inline
@exceptval(check=False)
def _agreeing(left: Ptr, right: Ptr, size: Size) -> Size:
    """Return how many bytes are equal before the first that differ, up to `size`."""
    words: u64[2]
    at: Size = 0
    while at < size:
        memcpy(words, left + at, 8)
        memcpy(words + 1, right + at, 8)
        if words[0] != words[1]:
            return min(at + trailing_zeros(words[0] ^ words[1]) // 8, size)
        at += 8
    return size


@cfunc
@inline
@exceptval(check=False)
def _differing(entries: Entries, count: Size) -> u64:
    index: Size
    bits: u64 = 0
    for index in range(1, count):
        bits |= entries[index].prefix ^ entries[0].prefix
    return bits


@cfunc
@exceptval(check=False)
def _sort_prefixes(
    entries: Entries, other: Entries, count: Size, differing: u64, into_other: Flag
) -> Done:
    """Sort by prefix. Passes alternate between the two arrays; `into_other` says where to end."""
    if not differing:
        if into_other:
            _copy(other, entries, count)
    elif count <= FEW:
        _rank(entries, other, count)
        if not into_other:
            _copy(entries, other, count)
    else:
        # Text uses few of a digit's values, so digits are wide for the number of entries.
        width: Size = min(max(64 - leading_zeros(count), 7), WIDEST)
        shift: Size = max(64 - leading_zeros(differing) - width, 0)
        _distribute(entries, other, count, shift, differing)
        _sort_buckets(other, entries, count, shift, not into_other)


@cfunc
@inline
@exceptval(check=False)
def _distribute(entries: Entries, into: Entries, count: Size, shift: Size, differing: u64) -> Done:
    """Copy entries in the order of their digits: the `differing` bits from `shift` up."""
    index: Size
    mask: u64 = differing >> shift
    memset(places, 0, (mask + 1) * sizeof(u32))
    for index in range(count):
        places[entries[index].prefix >> shift & mask] += 1
    start: u32 = 0
    digit: u64 = 0
    while start < count:
        places[digit], start = start, start + places[digit]
        digit = (digit - mask) & mask  # the next that has no bit outside the mask
    for index in range(count):
        digit = entries[index].prefix >> shift & mask
        into[places[digit]] = entries[index]
        places[digit] += 1


@cfunc
@inline
@exceptval(check=False)
def _sort_buckets(
    entries: Entries, other: Entries, count: Size, shift: Size, into_other: Flag
) -> Done:
    """Sort each range of entries whose prefixes agree from `shift` up."""
    start: Size = 0
    while start < count:
        end: Size = start + 1
        differing: u64 = 0
        while end < count and not (entries[end].prefix ^ entries[start].prefix) >> shift:
            differing |= entries[end].prefix ^ entries[start].prefix
            end += 1
        _sort_prefixes(entries + start, other + start, end - start, differing, into_other)
        start = end


@cfunc
@inline
@exceptval(check=False)
def _rank(entries: Entries, into: Entries, count: Size) -> Done:
    """Place each entry by counting those that come before it, with no branch to mispredict."""
    keys: u64[24]
    index: Size
    rival: Size
    for index in range(count):
        keys[index] = entries[index].prefix + 1
    for index in range(count):
        rank: Size = 0
        for rival in range(count):
            rank += keys[rival] <= entries[index].prefix
        into[rank] = entries[index]
        keys[index] -= 1  # so that it comes before its later equals


@cfunc
@inline
@exceptval(check=False)
def _copy(into: Entries, entries: Entries, count: Size) -> Done:
    into[0] = entries[0]
    if count > 1:
        memcpy(into, entries, count * sizeof(Entry))
