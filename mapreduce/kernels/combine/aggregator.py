"""Runs `sum`, `min`, `max`, `len` and the mean on numbers, alone or as a tuple, a batch at a time.

A table's item counts its key's rows, and its accumulators lie just before it:

    min, max     | the number |
    integer sum  | low 64 bits | high 64 bits |
    float sum    | the sum | its rounding error |

Each position of the values holds either integers or floats, until the table is drained.
"""

import cython
from cython import NULL, address, cast, cfunc, exceptval, inline, sizeof
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import (
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    f64,
    i64,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.codec.values import (
    TUPLE,
    Codec,
    write_float,
    write_header,
    write_integer,
    write_sum,
)
from cython.cimports.mapreduce.kernels.combine.aggregator import LEN, MAX, MEAN, MIN, SUM
from cython.cimports.mapreduce.kernels.combine.hash_combiner import HashCombiner
from cython.cimports.mapreduce.kernels.combine.table import BATCH, Item, Items
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Record, Sink

_OPERATIONS = {"len": LEN, "min": MIN, "max": MAX, "sum": SUM, "mean": MEAN}


class Aggregator(HashCombiner):
    """Fill `inputs`, a column of `BATCH` numbers for each operation, then call `add_rows`."""

    width: Size
    words: Size  # of accumulators, for each key
    floats: u32  # a bit for each column that holds floats
    operations: cython.int[16]
    places: Size[16]  # how many words before the item each accumulator starts
    inputs: Number[8192]
    found: Items[512]

    def __init__(
        self, memory: Size, sink: Sink, codec: Codec, operations: tuple[str, ...], is_tuple: Flag
    ) -> None:
        for column, name in enumerate(operations):
            self.operations[column] = _OPERATIONS[name]
            self.words += 0 if name == "len" else 1 if name in ("min", "max") else 2
            self.places[column] = self.words
        HashCombiner.__init__(self, memory, sink, 1, self.words)
        self.codec, self.width, self.is_tuple = codec, len(operations), is_tuple
        self.value, self.loose = Buffer(), Buffer()
        self.table.found = self.found
        self.retype(0)

    def retype(self, floats: u32) -> Done:
        """Say which columns hold floats from now on. The table must be empty."""
        column: Size
        self.floats = floats
        for column in range(self.width):
            blank: cython.pointer[Number] = self.table.blank + self.words - self.places[column]
            is_min: Flag = self.operations[column] == MIN
            if self.operations[column] in (MIN, MAX):
                blank.integer = INT64_MAX if is_min else INT64_MIN
                if floats >> column & 1:
                    blank.floating = INFINITY if is_min else -INFINITY

    def add_rows(self, text: Ptr, spans: Spans, count: Size) -> Done:
        index: Size
        has_room: Flag = self.prepare(spans, count)
        if has_room:
            self.table.add(text, spans, NULL, count)
        else:
            self._locate_loosely(count)
        for index in range(self.width):
            self._accumulate(index, count)
        if not has_room:
            for index in range(count):
                size: Size = spans[index].end - spans[index].start
                self.keep_item(text + spans[index].start, size, self.found[index])

    def meet(self, text: Ptr, span: Span) -> Flag:
        """Enter a key with no row, and say whether it was in the table already."""
        zero: Number
        zero.integer = 0
        if not self.prepare(address(span), 1):
            return False
        held: Size = self.table.count
        self.table.add(text, address(span), address(zero), 1)
        return self.table.count == held

    def _locate_loosely(self, count: Size) -> Done:
        """Give each row an item of its own, outside the table."""
        index: Size
        self.loose.size = 0
        size: Size = self.words * sizeof(Number)
        at: Ptr = self.loose.extend(count * (size + sizeof(Item)))
        for index in range(count):
            memcpy(at, self.table.blank, size)
            self.found[index] = cast(Items, at + size)
            self.found[index].number.integer = 1
            at += size + sizeof(Item)

    def _accumulate(self, column: Size, count: Size) -> cython.void:
        row: Size
        operation: cython.int = self.operations[column]
        place: Size = self.places[column]
        is_float: Flag = self.floats >> column & 1
        numbers: cython.pointer[Number] = self.inputs + column * BATCH
        if operation != LEN:
            for row in range(count):  # the compiler makes a loop for each case
                held: cython.pointer[Number] = cast(cython.pointer[Number], self.found[row]) - place
                if is_float:
                    _add_float(operation, held, numbers[row].floating)
                else:
                    _add_integer(operation, held, numbers[row].integer)

    def keep_item(self, key: Ptr, size: Size, item: Items) -> Done:
        column: Size
        record: Record
        if not item.number.integer:  # only `meet` has had the key
            return 0
        if not self.words and not self.is_tuple:
            return self.keep(key, size, item.number)
        self.value.size = 0
        if self.is_tuple:
            write_header(self.value, TUPLE, self.width)
        for column in range(self.width):
            self._write_state(column, item)
        record.key, record.key_size = key, size
        record.value, record.value_size = self.value.data, self.value.size
        self.sink.add(address(record))

    def _write_state(self, column: Size, item: Items) -> Done:
        """Write what `callbacks/aggregates.py` would have made of the same values."""
        out: Buffer = self.value
        operation: cython.int = self.operations[column]
        is_float: Flag = self.floats >> column & 1
        held: cython.pointer[Number] = cast(cython.pointer[Number], item) - self.places[column]
        if operation == MEAN:
            write_header(out, TUPLE, 2)
        if operation in (SUM, MEAN):
            self._write_sum(held, is_float)
        if operation in (LEN, MEAN):
            out.extend(write_integer(out.extend(0), item.number.integer))
        elif operation != SUM and is_float:
            out.extend(write_float(out.extend(0), held.floating))
        elif operation != SUM:
            out.extend(write_integer(out.extend(0), held.integer))

    def _write_sum(self, words: cython.pointer[Number], is_float: Flag) -> Done:
        if is_float:
            write_sum(self.value, words[0].floating, words[1].floating)
        elif words[1].integer == words[0].integer >> 63:
            self.value.extend(write_integer(self.value.extend(0), words[0].integer))
        else:
            high: object = words[1].integer
            low: object = cast(u64, words[0].integer)
            self.codec.write(self.value, high << 64 | low)  # type: ignore[operator]


@cfunc
@inline
@exceptval(check=False)
def _add_integer(operation: cython.int, held: cython.pointer[Number], number: i64) -> cython.void:
    if operation == MIN:
        held.integer = min(held.integer, number)
    elif operation == MAX:
        held.integer = max(held.integer, number)
    else:
        low: u64 = cast(u64, held.integer) + cast(u64, number)
        held[1].integer += (number >> 63) + (low < cast(u64, number))
        held.integer = low


@cfunc
@inline
@exceptval(check=False)
def _add_float(operation: cython.int, held: cython.pointer[Number], number: f64) -> cython.void:
    old: f64 = held.floating
    if operation == MIN:
        held.floating = number if number < old else old
    elif operation == MAX:
        held.floating = number if number > old else old
    else:  # Knuth's two-sum, which finds the rounding error with no branch
        total: f64 = old + number
        taken: f64 = total - old
        held[1].floating += (old - (total - taken)) + (number - taken)
        held.floating = total
