"""The combining table in front of the collector, and when to drain or bypass it."""

import cython
from cython import NULL, address, declare
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Ptr, Size, Spans, u8, u64
from cython.cimports.mapreduce.kernels.codec.values import INT32, write_integer
from cython.cimports.mapreduce.kernels.combine.table import GOLDEN, Items, Table
from cython.cimports.mapreduce.kernels.memory import Arena
from cython.cimports.mapreduce.kernels.records import Record, Sink

# Past this many slots the table is out of the CPU's cache, and grows only if keys repeat.
CACHED_SLOTS = declare(cython.const[Size], 1 << 19)
# A bypass lasts for this many times the keys that the table held, so trying again costs little.
BYPASS_ROUNDS = declare(cython.const[Size], 32)
# Fresh memory costs about as much as a spill, so a table is drained at this size unless its keys
# turn out to come again after that.
THRIFTY_BYTES = declare(cython.const[Size], 56 << 20)
MARK_BITS = declare(cython.const[Size], 18)
SAMPLE_BITS = declare(cython.const[Size], 10)  # one key in 1,024 leaves a mark
# Small numbers, encoded. A wide load of a byte that has only just been stored would stall.
SMALL = declare(u8[256], list(range(256)))


class HashCombiner:
    """Combines numbers by key, and passes the results to `sink` as records."""

    added: Size  # keys since the last drain
    bypass: Size  # keys that are still to go straight to the sink; the table is empty meanwhile
    allowance: Size  # the words of items at which to think of draining
    marks: Arena  # a byte for each hash of a sample of the keys that have filled the allowance

    def __init__(self, memory: Size, sink: Sink, patience: Size = 1, extra: Size = 0) -> None:
        """`patience` multiplies the allowance, for keys that take long to come round."""
        self.table, self.sink, self.marks = Table(memory, extra), sink, Arena(1 << MARK_BITS)
        self.allowance = patience * THRIFTY_BYTES // 8

    def add(self, text: Ptr, spans: Spans, numbers: cython.pointer[Number], count: Size) -> Done:
        """Add up to `BATCH` keys, each with its number, or with 1 if `numbers` is NULL."""
        index: Size
        one: Number
        if self.prepare(spans, count):
            return self.table.add(text, spans, numbers, count)
        one.integer = 1
        for index in range(count):
            span = spans[index]
            self.keep(text + span.start, span.end - span.start, numbers[index] if numbers else one)

    def prepare(self, spans: Spans, count: Size) -> Flag:
        """Make room for a batch of keys, or say that they are to bypass the table."""
        index: Size
        size: Size = 0
        for index in range(count):
            size += spans[index].end - spans[index].start
        if self.table.used > self.allowance:
            self._spend_or_drain()
        if self.bypass <= 0 and not self.table.has_room(count, size):
            self._make_room(count, size)
        if self.bypass > 0:
            self.bypass -= count
            return False
        self.added += count
        return True

    def _spend_or_drain(self) -> Done:
        if self._keys_come_again():
            self.allowance *= 4
        else:
            self._give_up_table()

    def _keys_come_again(self) -> Flag:
        """Mark a sample of the table's keys, and say whether many were marked already."""
        key: Ptr = NULL
        size: Size = 0
        balance: Size = 0
        at: Size = 1
        while at < self.table.used:
            item: Items = self.table.read(address(at), address(key), address(size))
            mark: u64 = (item.low * GOLDEN ^ item.high) * GOLDEN >> 64 - MARK_BITS - SAMPLE_BITS
            if not mark >> MARK_BITS:
                balance += 3 if self.marks.data[mark] else -1
                self.marks.data[mark] = True
        return balance > 0

    def _make_room(self, count: Size, size: Size) -> Done:
        held: Size = self.table.count
        repeats: Size = self.added - held
        # Repeats become more common as a table grows, so a few are reason enough to let it.
        may_grow: cython.bint = repeats >= held // 16 or self.table.capacity < CACHED_SLOTS
        if may_grow and self.table.grow() and self.table.has_room(count, size):
            return 0
        self._give_up_table()
        if not self.table.has_room(count, size):
            self.bypass = max(self.bypass, count)

    def _give_up_table(self) -> Done:
        """Drain the table, and if its keys hardly repeated, leave it out for a while."""
        held: Size = self.table.count
        self.start_bypass(0 if self.added - held >= held // 4 else BYPASS_ROUNDS * held)

    def start_bypass(self, keys: Size) -> Done:
        """Drain the table, and leave it out for the next `keys` keys."""
        self.drain()
        self.bypass = keys

    def drain(self) -> Done:
        key: Ptr = NULL
        size: Size = 0
        at: Size = 1
        if self.table.count:
            while at < self.table.used:
                item: Items = self.table.read(address(at), address(key), address(size))
                self.keep_item(key, size, item)
            self.table.clear()
            self.added = 0

    def keep_item(self, key: Ptr, size: Size, item: Items) -> Done:
        return self.keep(key, size, item.number)

    def keep(self, key: Ptr, size: Size, number: Number) -> Done:
        """Pass one key on."""
        value: u8[32]
        record: Record
        record.key, record.key_size, record.value = key, size, value
        if 0 <= number.integer < INT32:
            record.value, record.value_size = SMALL + number.integer, 1
        else:
            record.value_size = write_integer(value, number.integer)
        self.sink.add(address(record))
