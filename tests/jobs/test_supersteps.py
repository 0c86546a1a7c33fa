"""`mr.supersteps` against a sequential Pregel."""

import os
import signal
from collections import Counter, defaultdict
from contextlib import nullcontext
from random import Random
from types import SimpleNamespace
from unittest import mock

import pytest
from faults import disk, is_first_time
from hypothesis import given
from hypothesis import strategies as st
from support import tiny_buffers

import mapreduce as mr
from mapreduce.engine.stages import shuffling
from mapreduce.jobs.supersteps import Supersteps


def model(graph, compute, combiner=None, max_steps=None, until=None, default=None):
    values, edges = {key: value for key, value, _ in graph}, {key: to for key, _, to in graph}
    awake, mail, totals, step = set(values), {}, Counter(), 0
    while step != max_steps:
        sent, counters = defaultdict(list), Counter()
        for key in sorted(awake | mail.keys()):
            vertex = SimpleNamespace(key=key, value=values.get(key, default), superstep=step)
            vertex.edges, vertex.totals = edges.get(key, []), totals
            vertex.send = lambda to, message, sent=sent: sent[to].append(message)
            vertex.send_all = lambda message, v=vertex: [v.send(to, message) for to in v.edges]
            vertex.halt = lambda key=key: awake.discard(key)
            awake.add(key)
            messages = mail.get(key, [])
            with mock.patch.object(mr, "counter", lambda name, n, c=counters: c.update({name: n})):
                compute(vertex, [combiner(messages)] if combiner and messages else messages)
            values[key] = vertex.value
        mail, totals, step = sent, counters, step + 1
        if not awake and not mail:
            return sorted(values.items()), step, "halted"
        if step > 1 and until and until(totals):
            return sorted(values.items()), step, "until"
    return sorted(values.items()), step, "max_steps"


def supersteps(graph, compute, **options):
    return mr.supersteps(mr.items(graph), compute, **{"workers": 0} | options)


def failure(*arguments, **options):
    with pytest.raises(mr.Error) as caught:
        supersteps(*arguments, **options)
    return str(caught.value)


def erratic(seed, size):
    """Return a `compute` whose every act depends on all that the vertex has seen."""

    def compute(vertex, messages):
        seen = [vertex.key, vertex.value, vertex.edges, list(messages), vertex.totals["sum"]]
        dice = Random(repr([seed, vertex.superstep, seen]))
        vertex.value = dice.randrange(1000)
        mr.counter("sum", vertex.value)
        if vertex.superstep < 5:
            if dice.random() < 0.3:
                vertex.send_all(dice.randrange(100))
            if dice.random() < 0.2:
                vertex.send(dice.randrange(size + 3), dice.randrange(100))
        if vertex.superstep >= 5 or dice.random() < 0.7:
            vertex.halt()

    return compute


@given(
    size=st.sampled_from([0, 1, 5, 40]),
    random=st.randoms(use_true_random=True),
    combiner=st.sampled_from([None, sum, min, lambda messages: messages[-1]]),
    max_steps=st.none() | st.integers(0, 7),
    until=st.sampled_from([None, lambda totals: totals["sum"] % 3 == 0]),
    is_tiny=st.booleans(),
    workers=st.sampled_from([0, 0, 2]),
)
def test_equals_the_model(size, random, combiner, max_steps, until, is_tiny, workers):
    def edges():
        targets = random.choices(range(-1, size + 1), k=random.randrange(5))
        return random.choice([targets, dict.fromkeys(targets, 0.5)])

    graph = [(key, "start", edges()) for key in random.sample(range(size), size)]
    compute = erratic(random.random(), size)
    options = {"combiner": combiner, "max_steps": max_steps, "until": until, "default": "new"}
    with tiny_buffers() if is_tiny else nullcontext():
        found = supersteps(graph, compute, workers=workers, **options)
    outcome = list(found), found.stats["supersteps"], found.stats["stopped_by"]
    assert outcome == model(graph, compute, **options)


@pytest.mark.parametrize("prefix", ["", "long" * 200], ids=["short keys", "long keys"])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_walkers_among_many_sleepers_equal_the_model(seed, prefix):
    def name(number):
        return f"{prefix}{number:03}"

    def compute(vertex, messages):
        if messages or vertex.key in (name(0), name(150)):
            vertex.value = [vertex.value, vertex.superstep, vertex.edges, messages]
            dice = Random(repr([seed, vertex.key, vertex.superstep]))
            if vertex.superstep % 20 == 19:
                vertex.send_all("wake up")
            for _ in messages[:1] if vertex.superstep else range(2):
                vertex.send(name(dice.randrange(-5, 330)), vertex.key)
        if vertex.key != name(0):
            vertex.halt()

    graph = [(name(key), "zzz" * 9, [name(key * 7 % 300)]) for key in range(300) if key % 11 != 5]
    with tiny_buffers(working=1 << 20, task=10_000 + 150 * len(prefix), block=100):
        found = supersteps(graph, compute, max_steps=45, default="new")
    assert list(found) == model(graph, compute, max_steps=45, default="new")[0]


def test_a_round_with_few_active_vertices_reads_and_writes_little():
    def compute(vertex, messages):
        if messages or vertex.key == 5000:
            vertex.send_all(1)
        vertex.halt()

    def note(name, *arguments):
        if name == "pread":
            moved[-1] += arguments[1]
        elif name == "writev":
            moved[-1] += sum(map(len, arguments[1]))

    moved, path = [0], [(key, key, [key + 1]) for key in range(10_000)]
    with tiny_buffers(working=1 << 20, load=1 << 20, task=1 << 20, block=1024), disk(note):
        supersteps(path, compute, max_steps=30, until=lambda _: moved.append(0))
    assert 0 < max(moved[1:-1]) < len(path) * 2  # bytes; a state alone has more than ten


def test_a_graph_that_grows_from_a_seed_is_shared_among_the_workers():
    def compute(vertex, parents):
        vertex.value += sum(parents) + len(vertex.edges)
        vertex.send(vertex.key * 2 % 1009, 1)
        vertex.send(vertex.key * 3 % 1009, 1)
        vertex.send_all(5)
        mr.counter(f"{vertex.superstep} {os.getpid()}", 0)
        if vertex.key % 5:
            vertex.halt()

    graph, options = [(1, 0, [7]), (900, 0, [1])], {"max_steps": 25, "default": 0}
    with tiny_buffers(working=1 << 20, load=1 << 20, task=1 << 20, piece=2000, block=100):
        found = supersteps(graph, compute, workers=2, **options)
    assert list(found) == model(graph, compute, **options)[0]
    assert sum(name.startswith("24 ") for name in found.counters) == 2


def test_a_value_that_outgrows_the_budget_is_refused():
    def compute(vertex, _):
        vertex.value = bytes(5 << 20)

    message = failure([("a", 0, [])], compute, max_steps=1, memory="128M")
    assert "needs --memory 256M or more\nat key 'a'" in message


def test_until_is_first_asked_after_superstep_1():
    asked = []

    def until(totals):
        asked.append((totals["step"], totals["absent"]))
        return True

    found = supersteps([(0, 0, [])], lambda v, _: mr.counter("step", v.superstep + 10), until=until)
    assert (asked, found.stats["supersteps"], found.counters) == ([(11, 0)], 2, {"step": 21})


@pytest.mark.parametrize("default", [None, []])
def test_keys_keep_their_form_and_new_vertices_their_own_value(default):
    def compute(vertex, messages):
        if vertex.value == []:
            vertex.value += messages
        vertex.send_all("hi")
        vertex.halt()

    found = supersteps([(True, 0, [2.0, ("a", 3.0)])], compute, default=default)
    value = default if default is None else ["hi"]
    assert repr(list(found)) == repr([(True, 0), (2.0, value), (("a", 3.0), value)])


def test_a_vertex_shows_its_key_and_value():
    def compute(vertex, _):
        vertex.value = repr(vertex)

    found = supersteps([("a", 1, [])], compute, max_steps=1)
    assert dict(found) == {"a": "<Vertex 'a' with value 1>"}


def test_a_halted_vertex_without_mail_is_not_decoded(tmp_path):
    class Noisy:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "decoded"),)

    def compute(vertex, _):
        if vertex.key == "sleeper":
            vertex.value = Noisy()
            vertex.halt()

    found = supersteps([("sleeper", 0, []), ("busy", 0, [])], compute, max_steps=3, until=bool)
    # Listing the result decodes it once, and a second mkdir would have failed.
    assert found.stats["supersteps"] == 3
    assert (tmp_path / "decoded").exists()


def many_messages(read):
    def compute(vertex, messages):
        if vertex.superstep == 0 and vertex.key == 0:
            for number in range(100_000):
                vertex.send(1, number)
            vertex.send(2, "next")
        elif messages:
            vertex.value = read(messages)
        vertex.halt()

    return [(key, None, []) for key in range(3)], compute


def test_very_many_messages_are_streamed():
    assert dict(supersteps(*many_messages(list))) == {0: None, 1: list(range(100_000)), 2: ["next"]}
    assert dict(supersteps(*many_messages(lambda mail: next(iter(mail))))) == {
        0: None,
        1: 0,
        2: "next",
    }
    assert "only once" in failure(*many_messages(lambda mail: (min(mail), max(mail))))
    assert "no len()" in failure(*many_messages(len))


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ([(1, 0, []), (1.0, 0, [])], "more than once\nat key 1"),
        ([(1, 0, ["nobody"])], "default=VALUE creates it\nat key 'nobody'"),
        ([(1, 0, [[2]])], "a list cannot be a key"),
        ([(1, 0, []), (2, 0)], "(key, value, edges)\nat record 2\nrecord: (2, 0)"),
        ([(1, 0, "ab")], "not 'ab'\nat record 1\nrecord: (1, 0, 'ab')"),
    ],
)
def test_bad_graphs(graph, expected):
    assert expected in failure(graph, lambda vertex, _: vertex.send_all(0), max_steps=2)


def test_errors_in_the_users_functions():
    graph = [("a", 0, ["a"])]
    message = failure(graph, lambda vertex, _: 1 / vertex.value, workers=1)
    assert "your code failed at key 'a'" in message
    assert message.count('File "') == message.count(__file__) == 1
    assert "must not yield" in failure(graph, lambda *_: (yield))
    assert "until, after superstep 1" in failure(graph, lambda *_: None, until=lambda _: 1 / 0)
    assert "key 'a'" in failure(graph, lambda v, _: v.send_all("text"), combiner=sum)
    assert "compute must be a function, not None" in failure(graph, None)
    assert "max_steps" in failure(graph, print, max_steps=-1)
    with pytest.raises(mr.Error, match=r"mr\.items"):
        mr.supersteps(graph, print)


RING = [(key, float(key), [(key + 1) % 60, key * 7 % 60]) for key in range(60)]


def test_scratch_does_not_grow_with_the_rounds(tmp_path):
    sizes = []

    def until(_):
        sizes.append(sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()))

    with tiny_buffers():
        supersteps(RING, lambda v, _: v.send_all(1), until=until, max_steps=12, scratch=tmp_path)
    assert len(sizes) == 11
    assert 0 < max(sizes[2:]) <= max(sizes[:2])


def test_a_worker_killed_in_every_round_changes_nothing(tmp_path):
    def compute(vertex, shares):
        vertex.value = 0.1 * vertex.value + sum(shares) + vertex.totals["all"] / 1000
        mr.counter("all", vertex.value)
        vertex.send_all(vertex.value / 3)

    def dying(vertex, shares):
        compute(vertex, shares)
        mark = tmp_path / str(vertex.superstep)
        if vertex.key == 15 * vertex.superstep + 7 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    with tiny_buffers():
        found = supersteps(RING, dying, combiner=sum, max_steps=4, workers=2)
    assert found.stats["retries"] == 4
    assert dict(found) == pytest.approx(dict(model(RING, compute, sum, 4)[0]), rel=1e-12)


@pytest.mark.parametrize("step", ["map", "merge_uncombined", "load", "merge", "list_values"])
def test_a_worker_killed_outside_the_rounds_changes_nothing(tmp_path, step):
    def die_after_the_step():
        owner = Supersteps if hasattr(Supersteps, step) else shuffling

        def dying(*arguments, original=getattr(owner, step)):  # noqa: B008
            done = original(*arguments)
            if is_first_time(tmp_path / "mark"):
                os.kill(os.getpid(), signal.SIGKILL)
            return done

        setattr(owner, step, dying)

    def compute(vertex, shares):
        vertex.value += sum(shares)
        vertex.send_all(vertex.value)

    with tiny_buffers():
        found = supersteps(RING, compute, max_steps=2, workers=1, setup=die_after_the_step)
    assert (list(found), found.stats["retries"]) == (model(RING, compute, max_steps=2)[0], 1)
