"""The soak's jobs, each beside its sequential answer.

`python -m checks.soak_jobs KIND INPUT OUTPUT SCRATCH WORKERS` runs one, with buffers so small
that it has many tasks, spills and merge passes to be killed in.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import mapreduce as mr
from tests.support import ranked, tiny_buffers

Lines = list[str]
Rows = Iterable[tuple[object, ...]]
_ROUNDS = 4


class Kind(NamedTuple):
    run: Callable[..., object]  # takes the input's name and the settings
    answer: Callable[[Lines], Rows]


def _words(lines: Lines) -> list[str]:
    return " ".join(lines).split()


def _bigrams(lines: Lines) -> Iterator[str]:
    for words in map(str.split, lines):
        yield from map(" ".join, pairwise(words))


def _neighbours(line: str) -> list[tuple[str, str]]:
    first, *others = line.split()
    mr.counter("lines")
    return [(word, first) for word in others]


def _grouped(lines: Lines, arrange: Callable[[Lines], Lines]) -> Rows:
    groups = defaultdict(list)
    for first, *others in map(str.split, lines):
        for word in others:
            groups[word].append(first)
    return [(word, " ".join(arrange(firsts))) for word, firsts in sorted(groups.items())]


def _group(name: str, **settings: Any) -> None:
    def reducer(word: str, firsts: Iterator[str]) -> Rows:
        return [(word, " ".join(firsts))]

    lines = list(mr.text(name))
    result = mr.run(mr.items(lines), _neighbours, reducer, **settings)
    assert result.counters == {"lines": len(lines)}, result.counters


def _vertex(line: str) -> Iterator[tuple[str, str]]:
    first, *others = line.split()
    yield from ((first, word) for word in others)
    yield from ((word, word) for word in others)


def _spread(name: str, output: str, overwrite: bool, **settings: Any) -> None:
    def compute(vertex: mr.Vertex, labels: Iterable[str]) -> None:
        vertex.value = min([vertex.value, *labels])
        vertex.send_all(vertex.value)

    graph = mr.run(name, _vertex, lambda key, edges: [(key, key, list(edges))], **settings)
    settings["overwrite"] = overwrite
    mr.supersteps(graph, compute, combiner=min, max_steps=_ROUNDS, output=output, **settings)


def _spread_labels(lines: Lines) -> Rows:
    edges = [edge for line in lines for edge in _vertex(line)]
    labels = {source: source for source, _ in edges}
    for _ in range(_ROUNDS - 1):
        for target, label in [(target, labels[source]) for source, target in edges]:
            labels[target] = min(labels[target], label)
    return sorted(labels.items())


def _stream(name: str, overwrite: bool, **settings: Any) -> None:
    from mapreduce.cli.main import main

    steps = ["--mapper", r"tr ' ' '\n'", "--reducer", "cut -f1 | uniq", "--reducers", "3"]
    steps += ["--overwrite"] * overwrite
    sys.argv[1:] = ["stream", name, *steps, *(f"--{k}={v}" for k, v in settings.items())]
    main()


KINDS = {
    "wordcount": Kind(
        lambda name, **settings: mr.wordcount(name, **settings),
        lambda lines: ranked(Counter(_words(lines))),
    ),
    "bigrams": Kind(
        lambda name, **settings: mr.wordcount(name, ngrams=2, top=500, **settings),
        lambda lines: ranked(Counter(_bigrams(lines)))[:500],
    ),
    "count": Kind(
        lambda name, **settings: mr.count(name, str.split, order="key", **settings),
        lambda lines: sorted(Counter(_words(lines)).items()),
    ),
    "combine": Kind(
        lambda name, **settings: mr.run(name, _neighbours, combiner=" ".join, **settings),
        lambda lines: _grouped(lines, list),
    ),
    "group": Kind(_group, lambda lines: _grouped(lines, list)),
    "sort-values": Kind(
        lambda name, **settings: _group(name, sort_values=True, **settings),
        lambda lines: _grouped(lines, sorted),
    ),
    "map-only": Kind(
        lambda name, **settings: mr.run(name, str.split, **settings),
        lambda lines: zip(_words(lines)),
    ),
    "supersteps": Kind(_spread, _spread_labels),
    "stream": Kind(_stream, lambda lines: zip(sorted(set(_words(lines))))),
}

if __name__ == "__main__":
    kind, name, output, scratch, workers = sys.argv[1:]
    with tiny_buffers(working=32_768, window=1024, block=512, piece=2048, task=8192, fan_in=4):
        KINDS[kind].run(name, output=output, scratch=scratch, workers=int(workers), overwrite=True)
