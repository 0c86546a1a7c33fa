"""The superstep loop: merges a key range's vertices with their edges and their messages.

state record   | the original key, if any | value | halted: u8 |
edge record    | size of targets: u32 | targets, as keys | exact: u8 | edges, as given |
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

import cython
from cython import NULL, address, cclass, cfunc, declare, exceptval, final
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Ptr, Size, u32
from cython.cimports.mapreduce.kernels.calls.draws import Draws
from cython.cimports.mapreduce.kernels.calls.emit import Emitter
from cython.cimports.mapreduce.kernels.calls.groups import Groups
from cython.cimports.mapreduce.kernels.codec.keys import original_key, write_key
from cython.cimports.mapreduce.kernels.codec.values import Codec, skip_original
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import (
    NO_RECORD,
    Record,
    RecordPtr,
    Sink,
    Stream,
    compare_keys,
)

from mapreduce.callbacks.user_errors import raise_at_key
from mapreduce.errors import RecordError, TooLarge, shorten

INBOX_BYTES = declare(cython.const[Size], 1 << 22)  # each message counts for 64 at least


def load_vertices(groups: Groups, states: Sink, edges: Sink) -> None:
    """Split shuffled `(value, edges)` records into a stream of states and one of edges."""
    state: Buffer = Buffer()
    links: Buffer = Buffer()
    key = None
    while groups.advance():
        try:
            key = groups.key()
            _start_state(state, groups.record.value)
            value, targets = groups.take_value()
            if groups.has_value():
                raise RecordError("this vertex is in the graph more than once")
            _end_state(state, groups.codec, value, False)
            _add(states, groups.group.data, groups.group.size, state)
            _write_edges(links, targets, groups.codec)
            _add(edges, groups.group.data, groups.group.size, links)
        except BaseException as error:
            raise_at_key(error, key)


@cfunc
def _write_edges(out: Buffer, edges: Any, codec: Codec) -> Done:
    out.size = 0
    out.extend(4)
    exact: Flag = True
    for target in edges:
        exact &= write_key(out, target)
    size: u32 = out.size - 4
    memcpy(out.data, address(size), 4)
    out.append_byte(exact)
    codec.write(out, edges)


@cfunc
def _start_state(state: Buffer, value: Ptr) -> Done:
    state.size = 0
    state.append(value, skip_original(value) - value)


@cfunc
def _end_state(state: Buffer, codec: Codec, value: object, halted: Flag) -> Done:
    codec.write(state, value)
    state.append_byte(halted)


@cfunc
def _add(sink: Sink, key: Ptr, size: Size, value: Buffer) -> Done:
    record: Record
    record.key, record.key_size = key, size
    record.value, record.value_size = value.data, value.size
    sink.add(address(record))


@final
@cclass
class Finder:
    """Looks up ascending keys in a run, of which `seek(key)` gives one range at a time."""

    seek: Callable[[bytes], Stream | None] | None
    records: Stream
    record: RecordPtr

    def __init__(self, seek: Callable[[bytes], Stream | None] | None = None) -> None:
        self.seek = seek

    @cfunc
    @exceptval(NO_RECORD, check=True)
    def find(self, wanted: RecordPtr) -> RecordPtr:
        while self.seek is not None:
            while self.record:
                order: cython.int = compare_keys(self.record, wanted)
                if order >= 0:
                    return NULL if order else self.record
                self.record = self.records.next()
            if (records := self.seek(wanted.key[: wanted.key_size])) is None:
                self.seek = None
            else:
                self.records = records
                self.record = self.records.next()
        return NULL


@final
@cclass
class Vertex:
    """What `compute` is given. One object serves for every vertex of a task."""

    key = declare(object, visibility="readonly")
    value = declare(object, visibility="public")
    superstep = declare(object, visibility="readonly")
    totals = declare(object, visibility="readonly")
    halted: Flag
    may_create: Flag  # a message to a missing vertex creates it
    targets: Ptr  # NULL if there are no edges
    targets_size: u32
    decoded_edges: object
    given_edges: object  # a copy of those, to tell whether `compute` has changed them
    codec: Codec
    emitter: Emitter

    def __repr__(self) -> str:
        return f"<Vertex {shorten(self.key)} with value {shorten(self.value)}>"

    @property
    def edges(self) -> Any:
        if self.decoded_edges is None:
            self.decoded_edges = self._read_edges() if self.targets else []
            self.given_edges = _copied(self.decoded_edges)
        return self.decoded_edges

    def send(self, key: object, message: object) -> None:
        self.emitter.emit(key, message)

    def send_all(self, message: object) -> None:
        if self.may_create and self.targets and not self.targets[self.targets_size]:
            # A new vertex takes its key from the message, and the encoding has 2 for 2.0.
            for target in self._read_edges():
                self.emitter.emit(target, message)
        else:
            self.emitter.emit_to_all(self.targets, self.targets_size, message)

    def halt(self) -> None:
        self.halted = True

    @cfunc
    def _read_edges(self) -> Any:
        return self.codec.read(self.targets + self.targets_size + 1)

    @cfunc
    @exceptval(-1)
    def _check_edges(self) -> Done:
        edges = self.decoded_edges
        if (edges if type(edges) in (list, dict) else _copied(edges)) != self.given_edges:
            raise RecordError(
                "vertex.edges cannot be changed; work on a copy, or keep the edges that change "
                "in vertex.value and use vertex.send"
            )

    @cfunc
    @exceptval(-1)
    def _set_edges(self, record: RecordPtr) -> Done:
        self.decoded_edges = self.given_edges = None
        self.targets, self.targets_size = NULL, 0
        if record:
            memcpy(address(self.targets_size), record.value, 4)
            self.targets = record.value + 4


@cfunc
def _copied(edges: Any) -> object:
    return list(edges) if isinstance(edges, list) else dict(edges)


@cfunc
@exceptval(-1)
def _check_ran(returned: object) -> Done:
    if type(returned) is GeneratorType:
        raise RecordError("compute must not yield; call vertex.send or vertex.send_all")
    if type(returned) is CoroutineType or type(returned) is AsyncGeneratorType:
        raise RecordError("compute must not be async; call asyncio.run in a plain function")


@final
@cclass
class Superstep:
    """Runs `compute` on each vertex that is awake or has messages, and writes the new states."""

    compute: Callable[[Any, Any], object]
    default: Buffer  # the encoded value of a vertex that a message creates; empty if none may
    vertex: Vertex
    draws: Draws
    inbox: Groups
    halted_finder: Finder
    edges: Finder
    awake_states: Sink
    halted_states: Sink
    state: Buffer
    largest_state: Size
    computed = declare(Size, visibility="readonly")
    awake = declare(Size, visibility="readonly")

    def __init__(
        self,
        compute: Callable[[Any, Any], object],
        default: tuple[object, ...],
        number: int,
        totals: Mapping[str, float],
        emitter: Emitter,
        largest_state: Size,
    ) -> None:
        self.compute, self.default, self.state = compute, Buffer(), Buffer()
        self.vertex, self.largest_state = Vertex(), largest_state
        self.vertex.superstep, self.vertex.totals = number, totals
        self.vertex.emitter, self.vertex.codec = emitter, emitter.codec
        self.vertex.may_create, self.draws = bool(default), emitter.draws
        self.draws.begin_superstep(number)
        for value in default:
            emitter.codec.write(self.default, value)

    def run(
        self,
        states: Groups,
        halted_finder: Finder,
        edges: Finder,
        inbox: Groups,
        awake_states: Sink,
        halted_states: Sink,
    ) -> None:
        """Go through the first of each key's `states`. `halted_finder` finds other addressees."""
        self.halted_finder, self.edges, self.inbox = halted_finder, edges, inbox
        self.awake_states, self.halted_states = awake_states, halted_states
        has_state: Flag = states.advance()
        has_messages: Flag = inbox.advance()
        while has_state or has_messages:
            state: RecordPtr = states.record
            order: cython.int = 1 if has_messages else -1
            if has_state and has_messages:
                order = compare_keys(state, inbox.record)
            if order > 0:
                self._wake()
            elif order == 0:
                self._visit(state, self._read_messages())
            elif state.value[state.value_size - 1]:
                self.halted_states.add(state)
            else:
                self._visit(state, [])
            if order >= 0:
                has_messages = inbox.advance()
            if order <= 0:
                has_state = states.advance()

    @cfunc
    @exceptval(-1)
    def _wake(self) -> Done:
        halted_state: RecordPtr = self.halted_finder.find(self.inbox.record)
        return self._visit(halted_state, self._read_messages()) if halted_state else self._create()

    @cfunc
    @exceptval(-1)
    def _create(self) -> Done:
        state: Record
        value: Buffer = Buffer()
        if not self.default.size:
            missing = RecordError("a message went to a missing vertex; default=VALUE creates it")
            raise_at_key(missing, self.inbox.key())
        _start_state(value, self.inbox.record.value)
        value.append(self.default.data, self.default.size)
        state.key, state.key_size = self.inbox.group.data, self.inbox.group.size
        state.value = value.data
        self._visit(address(state), self._read_messages())

    @cfunc
    def _read_messages(self) -> object:
        messages: list[Any] = []
        size: Size = 0
        while self.inbox.has_value():
            if size > INBOX_BYTES:
                return _MessageStream(messages, self.inbox.values())
            size += max(self.inbox.record.value_size, 64)
            messages.append(self.inbox.take_value())
        return messages

    @cfunc
    @exceptval(-1)
    def _visit(self, state: RecordPtr, messages: object) -> Done:
        vertex: Vertex = self.vertex
        vertex.key = original_key(state.key, state.value, vertex.codec)
        vertex.value, vertex.halted = vertex.codec.read(state.value), False
        vertex._set_edges(self.edges.find(state))
        self.draws.key, self.draws.key_size, self.draws.count = state.key, state.key_size, 0
        try:
            if (returned := self.compute(vertex, messages)) is not None:
                _check_ran(returned)
            if vertex.decoded_edges is not None:
                vertex._check_edges()
            _start_state(self.state, state.value)
            _end_state(self.state, vertex.codec, vertex.value, vertex.halted)
            if self.state.size > self.largest_state:
                raise TooLarge(self.state.size)
            sink: Sink = self.halted_states if vertex.halted else self.awake_states
            _add(sink, state.key, state.key_size, self.state)
        except BaseException as error:
            raise_at_key(error, vertex.key)
        finally:
            vertex._set_edges(NULL)  # their bytes may go before the vertex object does
            self.draws.key = NULL
        self.computed += 1
        self.awake += not vertex.halted


class _MessageStream:
    """More messages than a list should hold, to be read once."""

    def __init__(self, first: list[Any], rest: Iterator[Any]) -> None:
        self._unread = [chain(first, rest)]

    def __iter__(self) -> Iterator[Any]:
        if not self._unread:
            raise RecordError("so many messages can be read only once; give the job a combiner")
        return self._unread.pop()

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        raise TypeError("so many messages are a stream, with no len(); use sum(1 for _ in ...)")
