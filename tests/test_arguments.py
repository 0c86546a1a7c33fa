"""Arguments that would be misread are refused."""

from functools import partial

import numpy
import pandas
import pytest

import mapreduce as mr
from mapreduce.errors import UsageError
from tests.support import run_mr

PAIRS = mr.items([("a", 1)])
GRAPH = mr.items([("a", 0, ["b"]), ("b", 0, {"a": 1})])


async def coroutine(*_):
    pass


async def async_generator(*_):
    yield


def generator(*_):
    yield


class AsyncCallable:
    async def __call__(self, *_):
        pass


@pytest.mark.parametrize(
    "function", [coroutine, async_generator, partial(coroutine), AsyncCallable()]
)
def test_async_functions_are_refused(function):
    roles = ("mapper", "reducer", "combiner", "sort_values", "setup")
    calls = [partial(mr.run, PAIRS, **{role: function}) for role in roles]
    calls += [partial(mr.count, PAIRS, function), partial(mr.supersteps, GRAPH, function)]
    for call in [*calls, partial(mr.supersteps, GRAPH, print, until=function)]:
        with pytest.raises(UsageError, match="must not be async"):
            call()


@pytest.mark.filterwarnings("ignore:coroutine")
def test_a_compute_that_returns_a_coroutine_is_refused():
    with pytest.raises(mr.Error, match="must not be async"):
        mr.supersteps(GRAPH, lambda *_: coroutine(), max_steps=1, workers=0)


@pytest.mark.parametrize(
    ("key", "change"), [("a", lambda edges: edges.remove("b")), ("b", lambda e: e.update(a=2))]
)
def test_edges_cannot_be_changed(key, change):
    def compute(vertex, _):
        if vertex.key == key:
            change(vertex.edges)
        vertex.send_all(1)

    with pytest.raises(mr.Error, match=f"(?s)edges cannot be changed.*key '{key}'"):
        mr.supersteps(GRAPH, compute, max_steps=1, workers=0)


@pytest.mark.parametrize("use", [partial(mr.run, workers=0), lambda source: next(iter(source))])
@pytest.mark.parametrize("make", [iter, lambda items: (item for item in items)])
def test_an_iterator_is_read_once(make, use):
    use(source := mr.items(make([1, 2])))
    with pytest.raises(UsageError, match="only once"):
        mr.run(source, workers=0)


def test_a_spent_generator_is_refused_in_a_new_source():
    numbers = (number for number in range(3))
    assert list(mr.run(mr.items(numbers), workers=0)) == [0, 1, 2]
    with pytest.raises(UsageError, match="only once"):
        mr.run(mr.items(numbers), workers=0)


@pytest.mark.parametrize("iterable", [pandas.DataFrame({"a": [1]}), {"ab": 1}])
def test_items_that_hide_their_records_are_refused(iterable):
    with pytest.raises(UsageError, match="would read this"):
        mr.items(iterable)


BAD = {
    mr.wordcount: {
        "normalize": ["NFKC", None],
        "lower": ["no", 1],
        "lines": ["false"],
        "top": [True, 1.0, numpy.array([1, 2])],
        "progress": ["no"],
        "seed": [-1, 2**64, 0.5, "1", True],
        "workers": [10**30],
        "memory": [10**30, "9" * 400, True],
        "output": ["a\0", "\ud800"],
        "scratch": ["a\0"],
        "input_format": [""],
    },
    mr.run: {"sort_values": [0, ""], "setup": [generator]},
    mr.csv: {"skip_rows": [10**30, True], "field": ["\ud800"]},
}


@pytest.mark.parametrize("function", BAD)
def test_bad_values_are_refused_by_name(function):
    for name, values in BAD[function].items():
        for value in values:
            with pytest.raises(UsageError, match=name):
                function(__file__, **{name: value})


def test_text_that_is_not_unicode_is_refused():
    with pytest.raises(UsageError, match="stop word"):
        mr.wordcount(__file__, stopwords=["\ud800"])
    with pytest.raises(UsageError, match="no path can hold"):
        mr.text("\ud800")


@pytest.mark.parametrize("options", ["--field a --field=b", "-j1 --workers 2", "--top 1 --top 2"])
def test_an_option_takes_one_value(options):
    done = run_mr("wordcount", "-", *options.split())
    assert done.returncode == 2
    assert b"give it once" in done.stderr
