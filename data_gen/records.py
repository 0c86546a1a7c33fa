"""The record kinds: endless lines, of which the caller takes as many as fit."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count, islice

from data_gen import words
from data_gen.recipe import Recipe, zipf

_BATCH = 1 << 12
_EPOCH = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
_WEEK = 7 * 24 * 3600
_STATUSES = [200] * 16 + [301, 304, 404, 500]
_ACTIONS = ["view"] * 5 + ["search", "search", "click", "click", "buy"]
_COUNTRIES = ["BR", "CN", "DE", "FR", "IN", "JP", "NG", "US"]


class _Columns:
    """Endless columns of random values: drawn in batches by NumPy, read one value at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._random = recipe.random(0)

    def uniform(self, low: int, high: int) -> Iterator[int]:
        while True:
            yield from self._random.integers(low, high, _BATCH).tolist()

    def choice[T](self, options: list[T]) -> Iterator[T]:
        return map(options.__getitem__, self.uniform(0, len(options)))

    def ranks(self) -> Iterator[int]:
        recipe = self._recipe
        while True:
            yield from zipf(self._random, _BATCH, recipe.vocabulary, recipe.skew).tolist()

    def phrases(self, fewest: int, most: int) -> Iterator[str]:
        stream = self._words()
        return (" ".join(islice(stream, length)) for length in self.uniform(fewest, most + 1))

    def _words(self) -> Iterator[str]:
        language = words.zipf(self._recipe)
        while True:
            spellings = language.spell(language.draw(self._random, _BATCH))
            yield from b"".join(spellings.tolist()).decode().split()


def log(recipe: Recipe) -> Iterator[str]:
    """A web server's access log, in the Common Log Format."""
    draw = _Columns(recipe)
    rows = zip(
        draw.ranks(), draw.ranks(), draw.choice(_STATUSES), draw.uniform(200, 50_000), strict=False
    )
    for number, (visitor, page, status, size) in enumerate(rows):
        address = f"10.{visitor >> 16 & 255}.{visitor >> 8 & 255}.{visitor & 255}"
        time = _log_time(_EPOCH + number // 20)
        yield f'{address} - - [{time}] "GET /pages/{page} HTTP/1.1" {status} {size}'


@lru_cache(maxsize=1)
def _log_time(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%d/%b/%Y:%H:%M:%S %z")


def documents(recipe: Recipe) -> Iterator[str]:
    """JSON lines with an id and a text; about a tenth repeat a recent text."""
    draw = _Columns(recipe)
    recent: list[str] = []
    for number, (fresh, age) in enumerate(
        zip(draw.phrases(10, 120), draw.uniform(0, 1000), strict=False)
    ):
        text = recent[age] if age < len(recent) else fresh
        recent = [text, *recent[:99]]
        yield json.dumps({"id": number, "text": text}, ensure_ascii=False)


def events(recipe: Recipe) -> Iterator[str]:
    """User, Unix time and action, tab-separated, in no order."""
    draw = _Columns(recipe)
    rows = zip(
        draw.ranks(), draw.uniform(_EPOCH, _EPOCH + _WEEK), draw.choice(_ACTIONS), strict=False
    )
    return (f"user{user}\t{time}\t{action}" for user, time, action in rows)


def users(recipe: Recipe) -> Iterator[str]:
    """User id (from 0), name and country, tab-separated."""
    draw = _Columns(recipe)
    rows = zip(count(), draw.phrases(2, 2), draw.choice(_COUNTRIES), strict=False)
    return (f"{user}\t{name.title()}\t{country}" for user, name, country in rows)


def orders(recipe: Recipe) -> Iterator[str]:
    """Order id, user id, item and price in cents, tab-separated."""
    draw = _Columns(recipe)
    rows = zip(count(), draw.ranks(), draw.phrases(1, 3), draw.uniform(99, 50_000), strict=False)
    return (f"{order}\t{user}\t{item}\t{cents}" for order, user, item, cents in rows)


def sort(recipe: Recipe) -> Iterator[str]:
    """Records to sort: a random key of ten characters, a tab and about 90 bytes of text."""
    draw = _Columns(recipe)
    rows = zip(draw.uniform(0, 16**10), draw.phrases(12, 16), strict=False)
    return (f"{key:010x}\t{payload}" for key, payload in rows)


def urls(recipe: Recipe) -> Iterator[str]:
    """URLs that share long prefixes."""
    for page in _Columns(recipe).ranks():
        folder = f"catalogue/departments/{page % 7}/collections/{page % 101}"
        yield f"https://shop.example.com/en-gb/{folder}/products/item?id={page}"


def within(size: int, lines: Iterable[str]) -> Iterator[bytes]:
    """Yield the lines, encoded and ended, for as long as they fit in `size` bytes."""
    for line in lines:
        encoded = f"{line}\n".encode()
        size -= len(encoded)
        if size < 0:
            return
        yield encoded


RECORDS = {kind.__name__: kind for kind in (log, documents, events, users, orders, sort, urls)}
