"""Turns Python keys and values into records, combining numbers on the way where it can.

Under `sum`, `min` or `max`, ints and floats go through a hash combiner, and anything else straight
to the sink. The hash combiner is drained first, so each key's values stay in input order.
"""

from collections.abc import Callable
from typing import Any

import cython
from cython import address, declare
from cython.cimports.libc.math import isnan
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Number, Ptr, Size, Span, f64, i64
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.codec.keys import key_size, write_key
from cython.cimports.mapreduce.kernels.codec.values import Codec, fits_integer
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import (
    ADD_FLOAT,
    ADD_INTEGER,
    BATCH,
    MAX_FLOAT,
    MAX_INTEGER,
    MIN_FLOAT,
    MIN_INTEGER,
    Operation,
)
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Record, Sink

from mapreduce.callbacks.key_types import is_narrow_integer, without_numpy

BATCH_BYTES = declare(cython.const[Size], 1 << 15)


class Emitter:
    """Takes the pairs that a user's function emits, and writes them to `sink` as records."""

    keys: Buffer  # of the pending batch, and then of the record being emitted
    spans: Span[512]
    numbers: Number[512]
    pending: Size
    sort_key: Any
    last: object  # the value that `number` was made from; the next is often the very same
    number: Number
    growth: i64  # what it may add to a sum
    headroom: i64  # how much more can be added before some sum in the table might overflow

    def __init__(
        self,
        memory: Size,
        sink: Sink,
        codec: Codec,
        draws: Draws,
        combiner: object = None,
        sort_key: Callable[[Any], Any] | None = None,
    ) -> None:
        self.sink, self.codec, self.draws, self.sort_key = sink, codec, draws, sort_key
        self.keys, self.key, self.value = Buffer(), Buffer(), Buffer()
        self.adds = combiner is sum
        if self.adds:
            self.on_integers, self.on_floats = ADD_INTEGER, ADD_FLOAT
        elif combiner is max:
            self.on_integers, self.on_floats = MAX_INTEGER, MAX_FLOAT
        elif combiner is min or sort_key is not None:
            self.on_integers, self.on_floats = MIN_INTEGER, MIN_FLOAT
        else:
            return
        self.hash_combiner, self.last = HashCombiner(memory, sink), object()

    def emit(self, key: object, value: object) -> Done:
        start: Size = self.keys.size
        original = None if write_key(self.keys, key) else without_numpy(key)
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
        if self.hash_combiner is not None:
            self._empty_table()

    def _put(self, start: Size, original: object, value: object) -> Done:
        """Emit `value` for the key at the end of `keys`, from `start` on."""
        if self.hash_combiner is None or original is not None or not self._admit(value):
            return self._put_other(start, original, value)
        self.spans[self.pending] = Span(start, self.keys.size)
        self.pending += 1
        if self.pending == BATCH or self.keys.size > BATCH_BYTES:
            self._flush()
            self.keys.size = 0

    def _put_other(self, start: Size, original: object, value: Any) -> Done:
        if self.adds and type(value) is not int and is_narrow_integer(value):
            return self._put(start, original, int(value))
        self._collect(start, original, value)

    def _admit(self, value: object) -> Flag:
        """Make `value` the next number of the batch, if the table can combine it."""
        if value is not self.last and not self._convert(value):
            return False
        if self.growth > self.headroom:
            self._switch(self.on_integers)
        self.headroom -= self.growth
        self.numbers[self.pending] = self.number
        return True

    def _convert(self, value: Any) -> Flag:
        integer: i64 = 0
        operation: Operation = self.on_integers
        if type(value) is int and fits_integer(value, address(integer)) and integer != INT64_MIN:
            self.number.integer, self.growth = (
                integer,
                abs(integer) if operation == ADD_INTEGER else 0,
            )
        elif type(value) is float and not isnan(value):
            self.number.floating, self.growth, operation = (
                cython.cast(f64, value),
                0,
                self.on_floats,
            )
        else:
            return False
        if self.hash_combiner.table.operation != operation:
            self._switch(operation)
        self.last = value
        return True

    def _switch(self, operation: Operation) -> Done:
        self._empty_table()
        self.hash_combiner.table.operation, self.headroom = operation, INT64_MAX

    def _collect(self, start: Size, original: object, value: object) -> Done:
        if self.hash_combiner is not None:
            self._empty_table()
        self.key, self.keys = self.keys, self.key
        self.keys.size = 0
        self._write(start, original, value)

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
            self.codec.write_original(self.value, original)
        self.codec.write(self.value, value)
        record.key, record.key_size = self.key.data + start, self.key.size - start
        record.value, record.value_size = self.value.data, self.value.size
        self.sink.add(address(record))

    def _flush(self) -> Done:
        count: Size = self.pending
        self.pending = 0
        if count:
            self.hash_combiner.add(self.keys.data, self.spans, self.numbers, count)

    def _empty_table(self) -> Done:
        self._flush()
        if self.hash_combiner.table.count:
            # Draining visits every slot, so staying away for as many keys keeps the time linear.
            self.hash_combiner.start_bypass(self.hash_combiner.table.capacity)
