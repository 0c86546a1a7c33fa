"""Runs a combiner over the records of each key in a sorted stream."""

from collections.abc import Callable
from typing import Any

import cython
from cython import NULL, address, cclass, cfunc, declare, exceptval, final, inline
from cython.cimports.libc.math import isfinite, isnan
from cython.cimports.libc.string import memcmp
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Ptr, Size, add_overflows, f64, i64
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.codec.keys import original_key
from cython.cimports.mapreduce.kernels.codec.values import (
    Codec,
    read_float,
    read_integer,
    read_sum,
    skip_original,
    write_float,
    write_integer,
    write_sum,
)
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import (
    KEY_GOES_ON,
    NO_RECORD,
    Record,
    RecordPtr,
    Stream,
    compare_keys,
)

from mapreduce.callbacks.aggregates import PartialSum
from mapreduce.callbacks.user_errors import raise_at_key

# A Python combiner gets batches of about this many bytes, each value counting for 64 at least.
BATCH_BYTES = declare(cython.const[Size], 1 << 19)
# Partial results are combined this many at a time, so that a result that grows, such as a list,
# is copied a logarithmic number of times.
PARTIALS = declare(cython.const[Size], 16)
SAMPLED = declare(cython.const[Size], 12)  # values of a key, at most, for the combiner's trial


@final
@cclass
class Sampler:
    """Samples a key's values for `trial`, which checks that the combiner may be applied again.

    `trial` returns how many keys to skip before the next sample. A value that repeats the one
    before is left out, since even a mean gets those right.
    """

    trial: Callable[[Callable[[], list[Any]], bool], int]
    largest: Size  # of a value
    values: list[bytes]
    size: Size
    wait: Size
    uniform: Size  # keys that were left with one value
    codec: Codec

    def __init__(
        self, trial: Callable[[Callable[[], list[Any]], bool], int], codec: Codec, largest: Size
    ) -> None:
        self.trial, self.codec, self.largest, self.values = trial, codec, largest, []

    @cfunc
    @exceptval(-1)
    def add(self, record: RecordPtr) -> Done:
        size: Size = record.value_size
        if size > self.largest or len(self.values) == SAMPLED:
            return 0
        if self.values:
            last: bytes = self.values[len(self.values) - 1]
            if len(last) == size and memcmp(cython.cast(Ptr, last), record.value, size) == 0:
                return 0
        if len(self.values) < 2 or self.size + size <= min(self.largest, BATCH_BYTES):
            self.values.append(record.value[:size])
            self.size += size

    @cfunc
    @exceptval(-1)
    def end_key(self) -> Done:
        if self.wait:
            self.wait -= 1
            return 0
        count: Size = len(self.values)
        self.uniform += count == 1
        if count > 1 or (count and self.uniform == 1):
            self.wait = self.trial(self.copies, count > 1)
        else:
            self.wait = self.uniform // 1024  # look less often, the longer none has varied
        self.values.clear()
        self.size = 0

    def copies(self) -> list[Any]:
        value: bytes
        return [self.codec.read(cython.cast(Ptr, value)) for value in self.values]


@final
@cclass
class Combined(Stream):
    """One record for each key of `stream`, with its values combined, oldest first.

    Lone values pass untouched, except in the `last` pass, where each key must meet the combiner.
    Before that pass, so does a leading NaN under `min` or `max`, as a record of its own.
    The bytes of a record are good only until the next call.
    """

    stream: Stream
    combiner: Callable[[list[Any]], Any]  # merges states
    finish: Callable[[Any], Any]
    codec: Codec
    draws: Draws
    sampler: Sampler  # None if the combiner is not on trial
    last: Flag
    native: Flag  # the combiner is sum, min or max
    adds: Flag
    ahead: RecordPtr
    record: Record
    key: Buffer
    value: Buffer

    def __init__(
        self,
        stream: Stream,
        aggregate: Any,
        codec: Codec,
        draws: Draws,
        sampler: Any,
        last: Flag,
    ) -> None:
        self.stream, self.codec, self.last = stream, codec, last
        self.combiner, self.finish = aggregate.merge, aggregate.finish
        self.draws, self.sampler = draws, sampler
        self.native, self.adds = aggregate.native is not None, aggregate.native is sum
        self.key, self.value = Buffer(), Buffer()
        self.ahead = stream.next()

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        integer: i64 = 0
        if not self.ahead:
            return NULL
        _copy(self.ahead, address(self.record))
        self.ahead = self.stream.next()
        if self._key_goes_on() or (
            self.last and not (self.native and read_integer(self.record.value, address(integer)))
        ):
            self._combine()
        return address(self.record)

    @cfunc
    @inline
    @exceptval(-1)
    def _key_goes_on(self) -> Flag:
        if not self.ahead or self.ahead.prefix != self.record.prefix:
            return False
        return (
            self.record.prefix & 0xFF != KEY_GOES_ON
            or compare_keys(self.ahead, address(self.record)) == 0
        )

    @cfunc
    @exceptval(-1)
    def _combine(self) -> Done:
        first: Ptr = skip_original(self.record.value)
        self.key.size = self.value.size = 0
        self.key.append(self.record.key, self.record.key_size)
        self.record.key = self.key.data
        if first != self.record.value:
            self.value.append(self.record.value, first - self.record.value)
        integer: i64 = 0
        floating: f64 = 0
        error: f64 = 0
        if self.native and read_integer(first, address(integer)):
            self._combine_integers(integer)
        elif self.adds and read_sum(first, address(floating), address(error)):
            self._add_floats(floating, error)
        elif self.native and read_float(first, address(floating)) and not isnan(floating):
            self._combine_floats(floating)
        else:
            self._combine_objects(self.codec.read(first))
        self.record.value, self.record.value_size = self.value.data, self.value.size

    @cfunc
    @inline
    @exceptval(-1)
    def _combine_integers(self, result: i64) -> Done:
        """Combine while the values and the result have 64 bits, and leave the rest to Python."""
        integer: i64 = 0
        while self._key_goes_on():
            if not read_integer(skip_original(self.ahead.value), address(integer)):
                return self._combine_objects(result)
            if not self.adds:
                integer = min(result, integer) if self.combiner is min else max(result, integer)
            elif add_overflows(result, integer, address(integer)):
                return self._combine_objects(result)
            result = integer
            self.ahead = self.stream.next()
        self.value.extend(write_integer(self.value.extend(0), result))

    @cfunc
    @inline
    @exceptval(-1)
    def _combine_floats(self, result: f64) -> Done:
        floating: f64 = 0
        while self._key_goes_on():
            if not read_float(skip_original(self.ahead.value), address(floating)):
                return self._combine_objects(result)
            if floating < result if self.combiner is min else floating > result:
                result = floating
            self.ahead = self.stream.next()
        self.value.extend(write_float(self.value.extend(0), result))

    @cfunc
    @inline
    @exceptval(-1)
    def _add_floats(self, total: f64, error: f64) -> Done:
        term: f64 = 0
        term_error: f64 = 0
        total += 0.0  # as `sum` does, which turns -0.0 into 0.0
        while self._key_goes_on():
            if not read_sum(skip_original(self.ahead.value), address(term), address(term_error)):
                return self._combine_objects(PartialSum(total, error) if isfinite(error) else total)
            new: f64 = total + term
            taken: f64 = new - total
            error += (total - (new - taken)) + (term - taken) + term_error
            total = new
            self.ahead = self.stream.next()
        if self.last and isfinite(error):
            total, error = total + error, 0
        write_sum(self.value, total, error)

    @cfunc
    @exceptval(-1)
    def _combine_objects(self, first: object) -> Done:
        has_original: Flag = self.value.size > 0
        is_tried: Flag = self.sampler is not None and self._key_goes_on()
        is_sampled: Flag = is_tried and not self.sampler.wait
        self.draws.bans += 1
        try:
            if is_sampled:
                self.sampler.add(address(self.record))
            state = self._combine_rest(first, is_sampled)
            self.codec.write(self.value, self.finish(state) if self.last else state)
            if is_tried:
                self.sampler.end_key()
        except BaseException as error:
            original: Ptr = self.value.data if has_original else self.key.data
            raise_at_key(error, original_key(self.key.data, original, self.codec))
        finally:
            self.draws.bans -= 1

    @cfunc
    def _combine_rest(self, first: object, is_sampled: Flag) -> object:
        # min and max keep a NaN that comes first and skip any other. Only the last pass can tell.
        if self.native and not (self.adds or self.last) and first != first:
            return first
        partials: list[Any] = []
        batch: list[Any] = [first]
        batches: Size = 0
        size: Size = 0
        while self._key_goes_on():
            if size >= BATCH_BYTES and self.native:
                batch, size = [self.combiner(batch)], 0
            elif size >= BATCH_BYTES:
                batches += 1
                self._add_partial(partials, self.combiner(batch), batches)
                batch, size = [], 0
            if is_sampled:
                self.sampler.add(self.ahead)
            batch.append(self.codec.read(self.ahead.value))
            size += max(self.ahead.value_size, 64)
            self.ahead = self.stream.next()
        combined = self.combiner(batch)
        return self.combiner([*partials, combined]) if partials else combined

    @cfunc
    @exceptval(-1)
    def _add_partial(self, partials: list[Any], partial: object, batches: Size) -> Done:
        """Combine the newest partial results as a counter carries: at 16 batches, 256, ..."""
        partials.append(partial)
        while batches % PARTIALS == 0:
            start: Size = len(partials) - PARTIALS
            partials[start:] = [self.combiner(partials[start:])]
            batches //= PARTIALS


@cfunc
@inline
@exceptval(check=False)
def _copy(record: RecordPtr, into: RecordPtr) -> Done:
    # Field by field: the wide loads of a struct's copy would stall on the stores that made it.
    into.prefix, into.key, into.key_size = record.prefix, record.key, record.key_size
    into.value, into.value_size = record.value, record.value_size
