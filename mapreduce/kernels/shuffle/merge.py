"""A stable k-way merge on a tree of losers."""

import cython
from cython import NULL, address, cast, cclass, cfunc, exceptval, final, inline, sizeof
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Size, u64
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import (
    KEY_GOES_ON,
    NO_PREFIX,
    NO_RECORD,
    RecordPtr,
    Stream,
    compare_keys,
)
from cython.cimports.mapreduce.kernels.shuffle.merge import Player


@final
@cclass
class Merger(Stream):
    """The records of sorted streams in key order; among equal keys, the earlier stream's first."""

    streams: list[Stream]
    width: Size  # the streams, rounded up to a power of two so that every replay is as long
    memory: Buffer
    losers: cython.pointer[Player]  # of the match at each node; the root is node 1
    heads: cython.pointer[RecordPtr]
    winner: Size  # -1 before the first record

    def __init__(self, streams: list[Stream]) -> None:
        self.streams, self.winner = streams, -1
        self.width = 1 << max(len(streams) - 1, 0).bit_length()
        self.memory = Buffer()
        self.memory.extend(self.width * (sizeof(Player) + sizeof(RecordPtr)))
        self.losers = cast(cython.pointer[Player], self.memory.data)
        self.heads = cast(cython.pointer[RecordPtr], self.losers + self.width)

    @cfunc
    @exceptval(NO_RECORD)
    def next(self) -> RecordPtr:
        if self.winner < 0:
            self.winner = self._play(1).stream
        else:
            self._replay()
        return self.heads[self.winner]

    @cfunc
    def _play(self, node: Size) -> Player:
        """Play all matches below `node` for the first time, and return their winner."""
        if node >= self.width:
            return Player(self._advance(node - self.width), node - self.width)
        left: Player = self._play(2 * node)
        right: Player = self._play(2 * node + 1)
        if self._beats(right, left):
            left, right = right, left
        self.losers[node] = right
        return left

    @cfunc
    @inline
    @exceptval(-1)
    def _replay(self) -> Done:
        """Advance the winner, and play its matches again on the way up to the root."""
        winner: Player = Player(self._advance(self.winner), self.winner)
        node: Size = (self.width + self.winner) >> 1
        while node:
            loser: cython.pointer[Player] = address(self.losers[node])
            # Who wins is a coin toss, so swap by masks where a branch would be mispredicted.
            swap: u64 = -cast(u64, self._beats(loser[0], winner))
            prefixes: u64 = (loser.prefix ^ winner.prefix) & swap
            streams: u64 = (loser.stream ^ winner.stream) & swap
            loser.prefix ^= prefixes
            loser.stream ^= streams
            winner.prefix ^= prefixes
            winner.stream ^= streams
            node >>= 1
        self.winner = winner.stream

    @cfunc
    @inline
    @exceptval(check=False)
    def _beats(self, player: Player, rival: Player) -> Flag:
        if player.prefix != rival.prefix:
            return player.prefix < rival.prefix
        order: cython.int = 0
        if player.prefix & 0xFF == KEY_GOES_ON:
            order = compare_keys(self.heads[player.stream], self.heads[rival.stream])
        return order < (player.stream < rival.stream)

    @cfunc
    @inline
    @exceptval(0, check=True)
    def _advance(self, stream: Size) -> u64:
        head: RecordPtr = NULL
        if stream < len(self.streams):
            head = cast(Stream, self.streams[stream]).next()
        self.heads[stream] = head
        return head.prefix if head else NO_PREFIX
