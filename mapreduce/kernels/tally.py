"""The combining table in front of the collector, and when to drain or bypass it."""

import cython
from cython import NULL, address, declare
from cython.cimports.mapreduce.kernels.machine import Done, Number, Ptr, Size, Spans, u8
from cython.cimports.mapreduce.kernels.records import Record, Sink
from cython.cimports.mapreduce.kernels.table import ADD_REAL, Items, Table
from cython.cimports.mapreduce.kernels.values import INT32, write_real, write_whole

# Past this many slots the table is out of the CPU's cache, and grows only if keys repeat.
CACHED_SLOTS = declare(cython.const[Size], 1 << 19)
# A bypass lasts for this many times the keys that the table held, so trying again costs little.
BYPASS_ROUNDS = declare(cython.const[Size], 32)
# A large table gives back this much at a time as it drains, for the spills to use.
RELEASE = declare(cython.const[Size], 1 << 25)
# Small numbers, encoded. A wide load of a byte that has only just been stored would stall.
SMALL = declare(u8[256], list(range(256)))


class Tally:
    """Combines numbers by key, and passes the results to `sink` as records."""

    added: Size  # keys since the last drain
    bypass: Size  # keys that are still to go straight to the sink; the table is empty meanwhile

    def __init__(self, memory: Size, sink: Sink) -> None:
        self.table, self.sink = Table(memory), sink

    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        """Add up to `BATCH` keys, each with its number, or with 1 if `numbers` is NULL."""
        index: Size
        one: Number
        size: Size = 0
        for index in range(count):
            size += spans[index].end - spans[index].start
        if self.bypass <= 0 and not self.table.has_room(count, size):
            self._make_room(count, size)
        if self.bypass <= 0:
            self.table.add(text, spans, numbers, count)
            self.added += count
            return 0
        one.whole = 1
        for index in range(count):
            span = spans[index]
            self.keep(text + span.start, span.end - span.start, numbers[index] if numbers else one)
        self.bypass -= count

    def _make_room(self, count: Size, size: Size) -> Done:
        held: Size = self.table.count
        repeats: Size = self.added - held
        # Repeats become more common as a table grows, so a few are reason enough to let it.
        may_grow: cython.bint = repeats >= held // 16 or self.table.capacity < CACHED_SLOTS
        if may_grow and self.table.grow() and self.table.has_room(count, size):
            return 0
        self.start_bypass(0 if repeats >= held // 4 else BYPASS_ROUNDS * held)
        if not self.table.has_room(count, size):
            self.bypass = max(self.bypass, count)

    def start_bypass(self, keys: Size) -> Done:
        """Drain the table, and leave it out for the next `keys` keys."""
        self.drain()
        self.bypass = keys

    def drain(self) -> Done:
        key: Ptr = NULL
        size: Size = 0
        at: Size = 1
        released: Size = RELEASE  # a small table is filled again too soon for that to pay
        if self.table.count:
            while at < self.table.used:
                item: Items = self.table.read(address(at), address(key), address(size))
                self.keep(key, size, item.number)
                if 8 * at >= released + RELEASE:
                    self.table.item_memory.release(released, RELEASE)
                    released += RELEASE
            self.table.clear()
            self.added = 0

    def keep(self, key: Ptr, size: Size, number: Number) -> Done:
        """Pass one key on."""
        value: u8[32]
        record: Record
        record.key, record.key_size, record.value = key, size, value
        if self.table.operation >= ADD_REAL:
            record.value_size = write_real(value, number.real)
        elif 0 <= number.whole < INT32:
            record.value, record.value_size = SMALL + number.whole, 1
        else:
            record.value_size = write_whole(value, number.whole)
        self.sink.add(address(record))
