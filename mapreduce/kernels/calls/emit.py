"""Turns Python keys and values into records, combining numbers on the way where it can.

Under the combiners that the kernels know, ints and floats go through an aggregator, and anything
else straight to the sink. The aggregator is drained first, so a key's values keep their order.
"""

from collections.abc import Callable
from typing import Any

import cython
from cython import address, cast, declare
from cython.cimports.libc.math import isnan
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Ptr, Size, Span, f64, u32
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.codec.keys import key_size, write_key
from cython.cimports.mapreduce.kernels.codec.values import Codec, fits_integer
from cython.cimports.mapreduce.kernels.combine.aggregator import LEN, SUM, WIDEST, Aggregator
from cython.cimports.mapreduce.kernels.combine.table import BATCH
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Record, Sink

from mapreduce.callbacks.aggregates import Aggregate, Custom, Extreme
from mapreduce.callbacks.key_types import is_narrow_integer, without_numpy

BATCH_BYTES = declare(cython.const[Size], 1 << 15)
NO_VALUE = declare(object, object())


class Emitter:
    """Takes the pairs that a user's function emits, and writes them to `sink` as records."""

    keys: Buffer  # of the pending batch, and then of the record being emitted
    spans: Span[512]
    pending: Size
    sort_key: Any
    lift: Any  # None if a value is its own state
    last: object  # the value that `numbers` were made from; the next is often the very same
    numbers: Number[16]

    def __init__(
        self,
        memory: Size,
        sink: Sink,
        codec: Codec,
        draws: Draws,
        aggregate: Aggregate | None = None,
        sort_key: Callable[[Any], Any] | None = None,
    ) -> None:
        self.sink, self.codec, self.draws, self.sort_key = sink, codec, draws, sort_key
        self.keys, self.key, self.value, self.last = Buffer(), Buffer(), Buffer(), NO_VALUE
        aggregate = Extreme(min) if sort_key is not None else aggregate
        if aggregate is None:
            return
        self.lift = None if isinstance(aggregate, Custom | Extreme) else aggregate.lift
        if 0 < len(operations := aggregate.operations) <= WIDEST:
            self.aggregator = Aggregator(memory, sink, codec, operations, aggregate.is_tuple)

    def emit(self, key: object, value: object) -> Done:
        start: Size = self.keys.size
        original = None if write_key(self.keys, key) else key
        if self.sort_key is None:
            return self._put(start, original, value)
        # Sorting hides which of the equal keys came first, so a marker with no suffix tells.
        self._put(start, original, 0)
        self._collect_sorted(key, value)

    def emit_to_all(self, keys: Ptr, size: Size, value: object) -> Done:
        """Emit `value` for each of the encoded keys in `size` bytes."""
        end: Ptr = keys + size
        while keys < end:
            size = key_size(keys, end - keys)
            self.keys.append(keys, size)
            self._put(self.keys.size - size, None, value)
            keys += size

    def finish(self) -> None:
        if self.aggregator is not None:
            self._empty_table()

    def flush(self) -> Done:
        """Hand the pending rows to the aggregator."""
        count: Size = self.pending
        self.pending = 0
        if count:
            self.aggregator.add_rows(self.keys.data, self.spans, count)

    def use_floats(self, floats: u32) -> Done:
        """Say which positions of the next values are floats."""
        if floats != self.aggregator.floats:
            self._empty_table()
            self.aggregator.retype(floats)
            self.last = NO_VALUE

    def _put(self, start: Size, original: object, value: object) -> Done:
        """Emit `value` for the key at the end of `keys`, from `start` on."""
        column: Size
        if self.aggregator is None:
            return self._put_directly(start, original, value)
        if value is not self.last and not self._convert(value):
            self._empty_table()
            return self._put_directly(start, original, value)
        if original is not None:
            # Only a key's first record needs the form that it was given in, such as True for 1.
            self.flush()
            if not self.aggregator.meet(self.keys.data, Span(start, self.keys.size)):
                return self._put_directly(start, original, value)
        for column in range(self.aggregator.width):
            self.aggregator.inputs[column * BATCH + self.pending] = self.numbers[column]
        self.spans[self.pending] = Span(start, self.keys.size)
        self.pending += 1
        if self.pending == BATCH or self.keys.size > BATCH_BYTES:
            self.flush()
            self.keys.size = 0

    def _put_directly(self, start: Size, original: object, value: Any) -> Done:
        self.key, self.keys = self.keys, self.key
        self.keys.size = 0
        self._write(start, original, value if self.lift is None else self.lift(value))

    def _convert(self, value: Any) -> Flag:
        """Put the value's numbers in `numbers`, if the aggregator can take them."""
        column: Size
        floats: u32 = 0
        width: Size = self.aggregator.width
        is_tuple: Flag = self.aggregator.is_tuple
        self.last = NO_VALUE
        if is_tuple and not (type(value) is tuple and len(cast(tuple, value)) == width):
            return False
        for column in range(width):
            item = cast(tuple, value)[column] if is_tuple else value
            operation: cython.int = self.aggregator.operations[column]
            is_float: cython.int = read_number(item, operation, self.numbers + column)
            if is_float < 0:
                return False
            floats |= is_float << column
        self.use_floats(floats)
        self.last = value
        return True

    def _collect_sorted(self, key: object, value: object) -> Done:
        self.key.size = 0
        write_key(self.key, key)
        self.draws.bans += 1
        try:
            write_key(self.key, self.sort_key(value))
        finally:
            self.draws.bans -= 1
        self._write(0, None, value)

    def _write(self, start: Size, original: object, value: object) -> Done:
        """Add a record whose key is the end of `key`, from `start` on."""
        record: Record
        self.value.size = 0
        if original is not None:
            self.codec.write_original(self.value, without_numpy(original))
        self.codec.write(self.value, value)
        record.key, record.key_size = self.key.data + start, self.key.size - start
        record.value, record.value_size = self.value.data, self.value.size
        self.sink.add(address(record))

    def _empty_table(self) -> Done:
        self.flush()
        if self.aggregator.table.count:
            # Draining visits every slot, so staying away for as many keys keeps the time linear.
            self.aggregator.start_bypass(self.aggregator.table.capacity)


def read_number(value: Any, operation: cython.int, number: cython.pointer[Number]) -> cython.int:
    """Return 1 for a float, 0 for an integer, and -1 for what `operation` must leave to Python."""
    if operation == LEN:
        return 0
    if type(value) is float:
        number.floating = cast(f64, value)
        return -1 if isnan(number.floating) else 1
    if type(value) is not int:
        if operation < SUM or not is_narrow_integer(value):
            return -1
        value = int(value)
    return 0 if fits_integer(value, address(number.integer)) else -1
