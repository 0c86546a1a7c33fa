"""`top` and `min_count`, which drop keys before they are sorted, against counting everything."""

import random
from collections import Counter, namedtuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ranked, tiny_buffers
from test_wordcount import oracle

import mapreduce as mr
from mapreduce.engine.settings import resolve
from mapreduce.jobs.result import run_job
from mapreduce.jobs.wordcount import pruning
from mapreduce.jobs.wordcount.pruned_job import PrunedWordCount

Pair = namedtuple("Pair", "a b")
KEYS = [*range(9), True, 1.0, 2.0, (1, 2), Pair(1, 2), Pair(3, 4)]
ROOMY = {"working": 1 << 20, "window": 1024, "piece": 4096, "task": 1 << 16, "block": 1024}


@given(
    st.lists(st.integers(0, 60), max_size=300),
    st.sampled_from(["", "a shared prefix ", "long" * 70]),
    st.sampled_from([None, 0, 1, 5, 20, 1000]),
    st.integers(1, 4),
    st.sampled_from([600, 4096, 1 << 20]),
)
def test_ties_at_the_edge_of_the_top_in_any_table(numbers, prefix, top, least, working):
    words = [f"{prefix}{number}" for number in numbers]
    with tiny_buffers(working=working):
        result = mr.count(mr.items(words), str, top=top, min_count=least, workers=0)
    frequent = [pair for pair in ranked(Counter(words)) if pair[1] >= least]
    assert list(result) == frequent[:top]
    assert result.stats.get("distinct", len(frequent)) == len(frequent)


@given(st.lists(st.sampled_from(KEYS), max_size=80), st.sampled_from([600, 1 << 20]))
def test_a_key_keeps_the_form_that_it_first_had(keys, working):
    with tiny_buffers(working=working):
        result = mr.count(mr.items(keys), lambda key: [key], top=6, min_count=2, workers=0)
    everything = mr.count(mr.items(keys), lambda key: [key], workers=0)
    assert dict(everything) == Counter(keys)
    assert repr(list(result)) == repr([pair for pair in everything if pair[1] >= 2][:6])


def test_many_workers_give_what_few_do(tmp_path):
    (tmp_path / "in").write_text(text := skewed(0))
    with tiny_buffers(**ROOMY):
        assert list(mr.wordcount(tmp_path / "in", workers=6)) == oracle(text)


def skewed(seed, lines=6000):
    """A few frequent lines, which are spelt in several ways, among ones that never repeat."""
    draw = random.Random(seed)

    def line(number):
        rank = int(12 ** draw.random())
        accent = draw.choice(["é", "e\u0301", "É"]) if number % 97 == 0 else "e"
        return (
            f"the{rank} {accent}{rank} Of{'x' * 4 * rank}" if number % 2 else f"{number} a{number}"
        )

    return "\n".join(map(line, range(lines)))


def pruned(path, top, workers=0, order="count", min_count=1, **options):
    """Count as the command line does. Only a job that has not pruned knows `distinct`."""
    rules = {"lower": False, "normalize": True, "pattern": None, "ngrams": 1, "stopwords": None}
    job = PrunedWordCount(top, min_count, order, **rules | {"lines": False} | options)
    with tiny_buffers(**ROOMY | {"piece": 1 << 16}, counters=1 << 13):
        result = run_job(job, [mr.text(path)], resolve({"workers": workers}, None))
    assert result.stats["input_bytes"] == path.stat().st_size
    return list(result), "distinct" not in result.stats


@pytest.fixture
def text_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "_LEAST_SHARE", 3)
    (tmp_path / "in").write_text(skewed(1))
    return tmp_path / "in"


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "options",
    [{}, {"lines": True}, {"ngrams": 2}, {"lines": True, "lower": True}, {"stopwords": ["e2"]}],
    ids=str,
)
def test_pruning_by_upper_bounds_is_exact(text_file, monkeypatch, options, workers):
    monkeypatch.setattr(PrunedWordCount, "_is_slow_to_read", lambda *_: False)
    expected = oracle(text_file.read_text(), **options)[:7]
    assert pruned(text_file, 7, workers, **options) == (expected, True)
    assert pruned(text_file, 7, workers, "key", **options) == (sorted(expected), True)


def test_flat_counts_are_not_pruned(text_file):
    text_file.write_text(text := " ".join(map(str, range(30_000))))
    assert pruned(text_file, 7) == (oracle(text)[:7], False)


def test_a_cutoff_that_proves_too_high_is_given_up(text_file, monkeypatch):
    def too_high(context, counted):
        totals = pruning.Totals(context.budget.counters, pruning.chunks_of(counted.pieces))
        return pruning.Cutoff(400, totals.bitmap(400))

    monkeypatch.setattr(pruning, "cut", too_high)
    expected = oracle(text_file.read_text())
    assert expected[1][1] >= 400 > expected[19][1]
    assert pruned(text_file, 2) == (expected[:2], True)
    assert pruned(text_file, 20) == (expected[:20], False)
