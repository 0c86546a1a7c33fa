"""Cuts a sorted stream into one group of values for each key, and drives a user's reducer."""

from collections.abc import Callable, Iterator
from typing import Any

from cython import NULL, cclass, declare, final
from cython.cimports.libc.string import memcmp
from cython.cimports.mapreduce.kernels.c_types import Flag, Size
from cython.cimports.mapreduce.kernels.calls.deadline import Deadline
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.calls.mapping import produced, write_output
from cython.cimports.mapreduce.kernels.codec.keys import original_key
from cython.cimports.mapreduce.kernels.codec.values import Codec
from cython.cimports.mapreduce.kernels.formats.record_writer import RecordWriter
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import Stream

from mapreduce.callbacks.user_errors import raise_at_key
from mapreduce.errors import RecordError
from mapreduce.kernels.shuffle.blocks import BOUND_BYTES

LONGEST_BOUND = declare(Size, BOUND_BYTES)
_NOT_A_RECORD = "values is a one-pass stream, not a record; write list(values)"


class Groups:
    """A cursor over the keys of a sorted stream, and over the values of each.

    Under a secondary sort the groups are `marked`: each starts with a record that holds no value
    for the reducer, only the key, with no sort suffix.
    """

    group: Buffer  # the current key, encoded; empty before the first
    number: Size  # of the current group
    is_spent: Flag  # a loop has run to the end of its values

    def __init__(self, stream: Stream, codec: Codec, marked: Flag) -> None:
        self.stream, self.codec, self.marked = stream, codec, marked
        self.group, self.record = Buffer(), stream.next()

    def advance(self) -> Flag:
        """Move to the next group, past any values that were left unread. Say if there is one."""
        while self.number and self.has_value():
            self.record = self.stream.next()
        self.number, self.is_spent = self.number + 1, False
        if not self.record:
            return False
        self.group.size = 0
        self.group.append(self.record.key, self.record.key_size)
        return True

    def key(self) -> object:
        """Return the group's key; this must come before any value is taken."""
        key = original_key(self.record.key, self.record.value, self.codec)
        while self.marked and self.has_value() and self.record.key_size == self.group.size:
            self.record = self.stream.next()
        return key

    def has_value(self) -> Flag:
        return (
            self.record != NULL
            and self.record.key_size >= self.group.size
            and memcmp(self.record.key, self.group.data, self.group.size) == 0
        )

    def has_value_of(self, number: Size) -> Flag:
        if number != self.number:
            raise RecordError("an earlier key's values are gone; keep them with list(values)")
        return self.has_value()

    def take_value(self) -> object:
        value = self.codec.read(self.record.value)
        self.record = self.stream.next()
        return value

    def values(self) -> object:
        values: Values = Values.__new__(Values)
        values.groups, values.number = self, self.number
        return values


@final
@cclass
class Values:
    """The values of one key: a one-pass stream, which refuses a second pass."""

    groups: Groups
    number: Size

    def __iter__(self) -> Iterator[Any]:
        if not self.groups.has_value_of(self.number) and self.groups.is_spent:
            raise RecordError(
                "values is a one-pass stream, and has been read; start with values = list(values), "
                "or with values = iter(values) to read it in several slices"
            )
        iterator: ValuesIterator = ValuesIterator.__new__(ValuesIterator)
        iterator.groups, iterator.number = self.groups, self.number
        return iterator

    def __next__(self) -> Any:
        if not self.groups.has_value_of(self.number):
            raise StopIteration
        return self.groups.take_value()

    def __reduce__(self) -> Any:
        raise RecordError(_NOT_A_RECORD)


@final
@cclass
class ValuesIterator:
    """An iterator over `Values`. `heapq.nlargest` and its like loop again once it has ended."""

    groups: Groups
    number: Size

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if not self.groups.has_value_of(self.number):
            self.groups.is_spent = True
            raise StopIteration
        return self.groups.take_value()

    def __reduce__(self) -> Any:
        raise RecordError(_NOT_A_RECORD)


def reduce_groups(
    groups: Groups,
    reducer: Callable[[Any, Any], Any] | None,
    writer: RecordWriter,
    draws: Draws,
    deadline: Deadline | None = None,
) -> bytes | None:
    """Write what `reducer` yields for each group; with no reducer, the key and its one value.

    If the deadline passes, return the key at which to go on.
    """
    while groups.advance():
        is_bound: Flag = groups.number > 1 and groups.group.size <= LONGEST_BOUND
        if deadline is not None and is_bound and deadline.is_seen_to_pass():
            return groups.group.data[: groups.group.size]
        key = None  # a large key or record must be gone before the next is made
        try:
            key = groups.key()
            if reducer is None:
                writer.write((key, groups.take_value()))
            else:
                draws.key, draws.key_size, draws.count = groups.group.data, groups.group.size, 0
                for output in produced(reducer(key, groups.values()), "reducer"):
                    write_output(writer, output)
                    del output
        except BaseException as error:
            raise_at_key(error, key)
        finally:
            draws.key = NULL
    return None
