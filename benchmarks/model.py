"""What a row of the tables is, and what running it yields."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from statistics import median

from benchmarks import digests

OUTPUT = "out"


class Role(Enum):
    PRODUCT = auto()
    PEER = auto()
    VARIANT = auto()  # The product used in another way, for the same answer.


@dataclass(frozen=True)
class Contender:
    """A shell command. It runs in a folder that holds the row's inputs, and writes `OUTPUT`."""

    name: str
    command: str
    role: Role = Role.PEER


@dataclass(frozen=True)
class Row:
    """One piece of work, the product's command for it, and who else tries."""

    name: str
    title: str
    inputs: tuple[str, ...]
    command: str
    others: tuple[Contender, ...]
    digest: digests.Digest = digests.exact
    peer_timeout: float = 30
    service: Callable[[], AbstractContextManager[object]] = nullcontext  # Runs alongside.

    @property
    def product(self) -> Contender:
        return Contender("mapreduce", self.command, Role.PRODUCT)

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return (self.product, *self.others)


@dataclass
class Score:
    """A contender's runs of one row."""

    command: str
    times: list[float] = field(default_factory=list)
    cpu_times: list[float] = field(default_factory=list)
    peak_memory: int = 0
    digests: list[str] = field(default_factory=list)
    timed_out: bool = False
    failed: bool = False
    saved: bool = False  # Read back from an earlier run.

    @property
    def finished(self) -> bool:
        return not (self.timed_out or self.failed)

    @property
    def seconds(self) -> float:
        """The median time, or a lower bound on it after a timeout."""
        return self.times[-1] if self.timed_out else median(self.times)


Scores = dict[Contender, Score]


def ranked_peers(scores: Scores) -> list[tuple[Contender, Score]]:
    """Return the peers, the fastest first and those that failed last."""
    peers = [(who, score) for who, score in scores.items() if who.role is Role.PEER]
    return sorted(peers, key=lambda peer: inf if peer[1].failed else peer[1].seconds)


def answers(scores: Scores) -> set[str]:
    """Return the distinct digests: more than one means that someone is wrong."""
    return {digest for score in scores.values() for digest in score.digests}
