"""Put the buyer's name on each order: an inner join of two inputs, each with its mapper.

python -m data_gen users --size 3M -o users.tsv
python -m data_gen orders --size 10M -o orders.tsv
python examples/join.py users.tsv orders.tsv
"""

import sys
from collections.abc import Iterable, Iterator

import mapreduce as mr

Order = tuple[int, str, int]


def user(line: str) -> Iterator[tuple[int, str]]:
    user_id, name, _country = line.split("\t")
    yield int(user_id), name


def order(line: str) -> Iterator[tuple[int, Order]]:
    order_id, user_id, item, cents = line.split("\t")
    yield int(user_id), (int(order_id), item, int(cents))


def join(_user_id: int, values: Iterable[str | Order]) -> Iterator[tuple[str, Order]]:
    # The first input's values arrive first, so the orders stream by and are never held.
    name = None
    for value in values:
        if isinstance(value, str):
            name = value
        elif name is not None:
            yield name, value


if __name__ == "__main__":
    users, orders = sys.argv[1:]
    mr.run([(users, user), (orders, order)], reducer=join, output="-")
