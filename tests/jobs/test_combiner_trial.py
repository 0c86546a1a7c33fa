"""Combiners whose answer depends on grouping are refused, and no others."""

import heapq
import math
import random
import statistics
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from itertools import chain
from operator import add, iadd, ior

import numpy
import pytest

import mapreduce as mr
from tests.support import tiny_buffers

REFUSAL = "depends on how the values are grouped"


@dataclass
class Total:
    amount: float


class Bag:
    def __init__(self, items):
        self.items = items


def mean(values):
    return sum(values) / len(values)


def combine(values, combiner, keys=1, workers=0):
    pairs = [(number % keys, value) for number, value in enumerate(values)]
    return dict(mr.run(mr.items(pairs), combiner=combiner, workers=workers))


WRONG = {
    "len": (lambda v: len(v), int),
    "len of ones": (lambda v: len(v), lambda _: 1),
    "mean": (mean, int),
    "mean of times": (mean, lambda n: 1.7e9 + 60 * n),
    "mean of decimals": (mean, Decimal),
    "mean of arrays": (mean, lambda n: numpy.full(3, n, "float32")),
    "mean in a dict": (lambda v: {"a": mean([x["a"] for x in v])}, lambda n: {"a": n}),
    "mean in a dataclass": (lambda v: Total(mean([x.amount for x in v])), Total),
    "nanmean": (numpy.nanmean, float),
    "median": (lambda v: statistics.median(v), int),
    "distinct": (lambda v: len(set(v)), int),
    "squares": (lambda v: sum(x * x for x in v), int),
    "nesting": (lambda v: v, int),
    "brackets": (lambda v: f"({''.join(v)})", str),
}


@pytest.mark.parametrize("keys", [1, 20, 30])
@pytest.mark.parametrize("name", WRONG)
def test_wrong_combiners_are_refused(name, keys):
    combiner, make = WRONG[name]
    with pytest.raises(mr.Error, match=REFUSAL):
        combine(map(make, range(60)), combiner, keys)


def test_the_refusal_shows_both_answers():
    with pytest.raises(mr.Error) as refusal:
        combine([0, 9], mean, workers=2)  # each value is in a task of its own
    assert "combiner([0, 9, 9]) is 6.0\n" in str(refusal.value)
    assert "combiner([combiner([0, 9]), 9]) is 6.75\n" in str(refusal.value)
    assert "mr.unchecked" in str(refusal.value)


def test_keys_with_equal_values_do_not_hide_a_mean():
    with pytest.raises(mr.Error, match=REFUSAL):
        combine([1] * 999 + [2], mean, keys=500)


def real(n):
    return random.Random(n).choice([1e16, -1e16, 0.1, 1e-9, 3.3]) * (1 + n % 3)


def heap(lists):
    merged = list(chain(*lists))
    heapq.heapify(merged)
    return merged


RIGHT = {
    "floats that cancel": (lambda v: reduce(add, v), real),
    "overflow": (math.prod, lambda n: (1e200, 1e199, 1e-300)[n % 3]),
    "nan": (lambda v: sum(v), lambda n: n if n % 5 else math.nan),
    "complex": (lambda v: sum(v), lambda n: complex(real(n), n / 7)),
    "float32": (lambda v: sum(v), lambda n: numpy.float32(n / 7)),
    "arrays in place": (lambda v: reduce(iadd, v), lambda n: numpy.array([n / 7, math.nan], "f4")),
    "lists in place": (lambda v: reduce(iadd, v), lambda n: [n]),
    "emptying": (lambda v: sum(v.pop() for _ in range(len(v))), int),
    "sets": (lambda v: reduce(ior, v), lambda n: {str(n), math.nan}),
    "a set's order": (lambda v: list(set(chain(*v))), lambda n: [n * 8, n * 64]),
    "heaps": (heap, lambda n: [-n]),
    "counters": (lambda v: reduce(iadd, v), lambda n: Counter({n % 3: n / 7 + 1})),
    "dicts": (lambda v: reduce(ior, v), lambda n: {n % 5: Bag(n), math.nan: 1}),
    "decimals": (lambda v: sum(v), lambda n: Decimal(n * 1000) / 7),
    "no equality": (lambda v: Bag([x for bag in v for x in bag.items]), lambda n: Bag([n])),
    "dataclasses": (lambda v: Total(reduce(add, (x.amount for x in v))), lambda n: Total(real(n))),
    "pairs": (lambda v: tuple(map(sum, zip(*v, strict=True))), lambda n: (n / 7, 1)),
    "text": (",".join, str),
    "last": (lambda v: v[-1], int),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_combiners_pass(name):
    combiner, make = RIGHT[name]
    for keys in 1, 7, 29:
        assert len(combine(map(make, range(60)), combiner, keys)) == keys


def test_the_trial_leaves_values_and_counters_alone():
    def merge(lists):
        mr.counter("merges", len(lists) - 1)
        return reduce(iadd, lists)

    with tiny_buffers():
        result = mr.run(mr.items([(0, [n]) for n in range(100)]), combiner=merge, workers=0)
    assert dict(result) == {0: list(range(100))}
    assert result.counters["merges"] == 99


def test_unchecked_skips_the_trial():
    assert 0 < combine(range(100), mr.unchecked(mean), workers=2)[0] < 99


def test_supersteps_try_their_combiner():
    graph = mr.items([(key, 0, [0]) for key in range(9)])
    with pytest.raises(mr.Error, match=REFUSAL):
        mr.supersteps(graph, lambda v, _: v.send_all(v.key), combiner=mean, max_steps=2, workers=0)
