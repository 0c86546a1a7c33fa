"""The jobs that are resumed. Each yields pairs, so that it suits every output.

`python -m checks.resuming.jobs KIND EXTENSION BUFFERS SETTINGS` runs one on the folder `in`, with
the code in `rules.py`, and prints its counters. The last two arguments are JSON.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any

lazy import pyarrow.compute as pc
lazy import rules  # type: ignore[import-not-found]

import mapreduce as mr
from tests.support import tiny_buffers
lazy from mapreduce.cli.main import main

Pairs = Iterator[tuple[Any, Any]]
RULES = """
SHORTEST = {mapper}

def words(line):
    return [word for word in line.split() if len(word) >= SHORTEST]

def summary(values):
    return " ".join(map(str, values))[{reducer}:]
"""
_OF_THE_OUTPUT = {"output", "overwrite", "header", "partition_by", "part_size"}


def _neighbours(line: str) -> Pairs:
    mr.counter("lines")
    return ((word, line.split()[0]) for word in rules.words(line))


def _summed_up(key: object, values: Iterable[object]) -> Pairs:
    mr.counter("keys")
    yield key, rules.summary(values)


def _drawn(line: str) -> Pairs:
    return ((word, mr.random()) for word in rules.words(line)[:1])


def _lengths(batch: Any) -> Pairs:
    words = pc.list_flatten(pc.utf8_split_whitespace(batch["text"]))
    yield words, pc.add(pc.utf8_length(words), rules.SHORTEST)


def _inner(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _OF_THE_OUTPUT}


def _join(source: mr.Source, **settings: Any) -> object:
    names = mr.items([(f"wörd{number}", number) for number in range(50)])
    sides: Any = [(names, lambda pair: [pair]), (source, _neighbours)]
    return mr.run(sides, reducer=_summed_up, **settings)


def _chain(source: mr.Source, **settings: Any) -> object:
    counts = mr.count(source, rules.words, **_inner(settings))
    return mr.run(counts, lambda pair: [(str(pair[1]), pair[0])], _summed_up, **settings)


def _supersteps(source: mr.Source, **settings: Any) -> object:
    def compute(vertex: mr.Vertex, messages: Iterable[int]) -> None:
        vertex.value = (vertex.value + sum(messages) + len(rules.summary("abc"))) % 1009
        mr.counter("sum", vertex.value)
        vertex.send_all(vertex.value)

    def edges(line: str) -> Pairs:
        words = rules.words(line)
        return zip(words, reversed(words), strict=True)

    graph = mr.run(source, edges, lambda key, ends: [(key, 1, list(ends))], **_inner(settings))
    return mr.supersteps(graph, compute, combiner=sum, max_steps=4, **settings)


def _stream(_: mr.Source, **settings: Any) -> object:
    mapper = rf"tr ' ' '\n' | cut -c{rules.SHORTEST}-"
    reducer = f"cut -f1 | uniq -c | awk '{{print $2 \"\\t\" $1 + {len(rules.summary('abc'))}}}'"
    reading = ["--field=text"] * (sys.argv[2].partition(".")[0] in _TABLES)
    steps = [f"--mapper={mapper}", f"--reducer={reducer}", "--reducers=3"]
    sys.argv[1:] = ["stream", "in", *reading, *steps, *map(_as_flag, settings.items())]
    return main()


def _as_flag(setting: tuple[str, object]) -> str:
    flag, value = f"--{setting[0].replace('_', '-')}", setting[1]
    if value is True:
        return flag
    return f"{flag}={','.join(value) if isinstance(value, list) else value}"


KINDS: dict[str, Callable[..., Any]] = {
    "wordcount": lambda source, **s: mr.wordcount(source, **s),
    "top": lambda source, **s: mr.wordcount(source, top=5 * len(rules.summary("abc")), **s),
    "n-grams": lambda source, **s: mr.wordcount(source, ngrams=rules.SHORTEST - 3, top=99, **s),
    "count": lambda source, **s: mr.count(source, rules.words, order="key", **s),
    "map-only": lambda source, **s: mr.run(source, _neighbours, **s),
    "draws": lambda source, **s: mr.run(source, _drawn, _summed_up, **s),
    "combine": lambda source, **s: mr.run(source, _neighbours, combiner=" ".join, **s),
    "group": lambda source, **s: mr.run(source, _neighbours, _summed_up, **s),
    "sort-values": lambda source, **s: mr.run(
        source, _neighbours, _summed_up, sort_values=True, **s
    ),
    "columns": lambda source, **s: mr.run(source.arrow(), _lengths, combiner=sum, **s),
    "join": _join,
    "chain": _chain,
    "supersteps": _supersteps,
    "stream": _stream,
}
_TABLES: dict[str, Callable[..., mr.Source]] = {
    "csv": mr.csv,
    "jsonl": lambda path, field: mr.jsonl(path, field=field, types={field: str}),
    "parquet": mr.parquet,
}

if __name__ == "__main__":
    kind, extension = sys.argv[1:3]
    buffers, settings = map(json.loads, sys.argv[3:])
    read = _TABLES.get(extension.partition(".")[0])
    with tiny_buffers(**buffers) if buffers else nullcontext():
        result = KINDS[kind](read("in", field="text") if read else mr.text("in"), **settings)
    print(sorted(result.counters.items()))
