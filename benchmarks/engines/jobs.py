"""The user's functions, which the engines that run Python share.

No reducer depends on the order of its values, since only the product promises one.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Pairs = Iterable[tuple[Any, Any]]
Mapper = Callable[[str], Pairs]
Reducer = Callable[[Any, Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Job:
    """A mapper for each input. With no reducer, each key's values are summed by a combiner."""

    mappers: tuple[Mapper, ...]
    reducer: Reducer | None = None


def tsv(record: str | tuple[object, ...]) -> str:
    """Format a record for the engines that write only strings."""
    return record if isinstance(record, str) else "\t".join(map(str, record))


def words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


def event(line: str) -> Iterator[tuple[str, tuple[int, str]]]:
    user, time, action = line.split("\t")
    yield user, (int(time), action)


def activity(user: str, events: Iterable[tuple[int, str]]) -> Iterator[tuple[str, int, str, str]]:
    timeline = sorted(events)
    yield user, len(timeline), timeline[0][1], timeline[-1][1]


def user(line: str) -> Iterator[tuple[int, tuple[str, str]]]:
    user_id, name, _country = line.split("\t")
    yield int(user_id), ("user", name)


def order(line: str) -> Iterator[tuple[int, tuple[str, int, int]]]:
    order_id, user_id, _item, cents = line.split("\t")
    yield int(user_id), ("order", int(order_id), int(cents))


def join(_user_id: int, rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, str, int]]:
    names: list[tuple[Any, ...]] = []
    orders: list[tuple[Any, ...]] = []
    for row in rows:
        (names if row[0] == "user" else orders).append(row)
    for _, name in names:
        for _, order_id, cents in orders:
            yield order_id, name, cents


def keyed(line: str) -> Iterator[tuple[str, str]]:
    yield line[:10], line


def in_order(_key: str, lines: Iterable[str]) -> list[str]:
    return sorted(lines)


JOBS = {
    "wordcount": Job((words,)),
    "group": Job((event,), activity),
    "join": Job((user, order), join),
    "sort": Job((keyed,), in_order),
}

ROUNDS = 10


def links(line: str) -> tuple[int, list[int]]:
    """Parse a line of the generated graph, dropping the weights."""
    vertex, *edges = line.split()
    return int(vertex), [int(edge.partition(":")[0]) for edge in edges]


def shares(vertex: int, targets: list[int], rank: float) -> Iterator[tuple[int, float]]:
    yield vertex, 0.0  # Keeps a vertex that nothing links to.
    if targets:
        share = rank / len(targets)
        for target in targets:
            yield target, share


def damped(received: float) -> float:
    return 0.15 + 0.85 * received
