"""Records, and the two ends that they flow between: streams and sinks.

A record is a key and a value, both bytes, laid out alike in memory and on disk:

    | key size: u8 | value size: u8 | key | value |           when both are under 255
    | 255 | key size: u32 | value size: u32 | key | value |   otherwise
"""

import cython
from cython import address, cast, cfunc, inline
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    PADDING,
    Done,
    Ptr,
    Size,
    swap_bytes,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.records import (
    KEY_GOES_ON,
    LONG_HEADER,
    PREFIX_BYTES,
    RecordPtr,
)


def prefix_of(key: Ptr, size: Size) -> u64:
    """Return `| first 7 bytes, zero-filled | min(size, 8) |`, a number that orders as keys do.

    Equal prefixes mean equal keys, unless their lowest byte is `KEY_GOES_ON`.
    """
    word: u64 = 0
    memcpy(address(word), key, 8)
    kept: u64 = min(size, PREFIX_BYTES)
    return swap_bytes(word & ((cast(u64, 1) << 8 * kept) - 1)) | cast(u64, min(size, KEY_GOES_ON))


def compare_keys(left: RecordPtr, right: RecordPtr) -> cython.int:
    order: cython.int = memcmp(left.key, right.key, min(left.key_size, right.key_size))
    return order or (left.key_size > right.key_size) - (left.key_size < right.key_size)


def read_record(at: Ptr, record: RecordPtr) -> Ptr:
    """Point `record` at the one stored at `at`, and return where the next one starts."""
    sizes: u32[2]
    if at[0] < 255:
        record.key, record.key_size, record.value_size = at + 2, at[0], at[1]
    else:
        memcpy(sizes, at + 1, 8)
        record.key, record.key_size, record.value_size = at + LONG_HEADER, sizes[0], sizes[1]
    record.value = record.key + record.key_size
    record.prefix = prefix_of(record.key, record.key_size)
    return record.value + record.value_size


def write_record(at: Ptr, record: RecordPtr) -> Size:
    """Store `record` at `at`, and return its size. The padding after it is scribbled on."""
    sizes: u32[2]
    key_size: Size = record.key_size
    value_size: Size = record.value_size
    header: Size = 2
    if key_size < 255 and value_size < 255:
        at[0], at[1] = key_size, value_size
    else:
        at[0], sizes[0], sizes[1], header = 255, key_size, value_size, LONG_HEADER
        memcpy(at + 1, sizes, 8)
    _copy(at + header, record.key, key_size)
    _copy(at + header + key_size, record.value, value_size)
    return header + key_size + value_size


@cfunc
@inline
def _copy(to: Ptr, data: Ptr, size: Size) -> Done:
    if size <= PADDING:
        memcpy(to, data, PADDING)  # a fixed size compiles to one load and one store
    else:
        memcpy(to, data, size)


class Sink:
    """Takes records, and copies what it keeps of them."""

    def add(self, record: RecordPtr) -> Done:
        raise NotImplementedError


class Stream:
    """Records, one at a time."""

    def next(self) -> RecordPtr:
        """Return the next record, or NULL from the end on.

        The struct is good until the next call, and its bytes until the call after that.
        """
        raise NotImplementedError

    def into(self, sink: Sink) -> int:
        """Move all records into `sink`, and return how many there were."""
        moved: Size = 0
        record: RecordPtr = self.next()
        while record:
            sink.add(record)
            moved += 1
            if moved & 0xFFFF == 0:
                PyErr_CheckSignals()
            record = self.next()
        return moved
