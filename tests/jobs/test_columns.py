"""Arrays from a mapper mean their rows, and the built-in combiners what plain Python gives."""

import math
from collections import Counter
from contextlib import nullcontext
from datetime import date, datetime
from decimal import Decimal
from heapq import nlargest

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import tiny_buffers

import mapreduce as mr

texts = st.text("ab\0é😀", max_size=3) | st.text("xy", min_size=15, max_size=20)
integers = st.integers(-3, 3) | st.sampled_from([2**63 - 1, -(2**63), 2**62, -(2**62) - 1])
quarters = st.integers(-9, 9).map(lambda n: n / 4)  # their sums are exact in any order
floats = quarters | st.sampled_from([math.nan, math.inf, -0.0])
ARRAYS = {
    "string": (texts, lambda items: pa.array(items, pa.string())),
    "large string": (texts, lambda items: pa.array(items, pa.large_string())),
    "string view": (texts, lambda items: pa.array(items, pa.string_view())),
    "dictionary": (texts, lambda items: pa.array(items, pa.string()).dictionary_encode()),
    "small dictionary": (
        texts,
        lambda items: pa.array(items, pa.dictionary(pa.int8(), pa.string())),
    ),
    "int64": (integers, lambda items: pa.array(items, pa.int64())),
    "int8": (st.integers(-3, 3), lambda items: pa.array(items, pa.int8())),
    "uint64": (st.sampled_from([0, 2**64 - 1]), lambda items: pa.array(items, pa.uint64())),
    "double": (floats, lambda items: pa.array(items, pa.float64())),
    "fractions": (st.sampled_from([0.5, -1.25]), lambda items: pa.array(items, pa.float32())),
    "date": (st.dates(), lambda items: pa.array(items, pa.date32())),
    "bool": (st.booleans(), lambda items: pa.array(items, pa.bool_())),
    "timestamp": (
        st.just(datetime(2020, 1, 2, 3)),
        lambda items: pa.array(items, pa.timestamp("us")),
    ),
    "numpy int": (integers, lambda items: np.array(items, np.int64)),
    "numpy float": (floats, lambda items: np.array(items, ">f4").repeat(2)[::2]),
    "numpy text": (st.text("ab", max_size=2), lambda items: np.array(items, str)),
}
NUMBERS = ["int64", "int8", "uint64", "double", "fractions", "numpy int", "numpy float"]
COMBINERS = [sum, min, max, len, mr.mean, mr.largest(2, key=str)]


@st.composite
def columns(draw, kinds, length, has_nulls):
    """Return an array, sliced and perhaps chunked, and its items."""
    kind = draw(st.sampled_from(kinds))
    strategy, make = ARRAYS[kind]
    is_arrow = not kind.startswith("numpy")
    some = draw(
        st.lists(
            strategy | st.none() if has_nulls and is_arrow else strategy, min_size=1, max_size=6
        )
    )
    random, skipped = draw(st.randoms(use_true_random=True)), draw(st.integers(0, 9))
    items = [random.choice(some) for _ in range(skipped + length)]
    array = make(items)[skipped:]
    if is_arrow and draw(st.booleans()):
        array = pa.chunked_array([array[: length // 2], array[length // 2 :]])
    return array, items[skipped:]


@st.composite
def shapes(draw, kinds, length, has_nulls, width=None):
    """Return an array, a scalar or a tuple of those, and what it is in each row."""
    one = columns(kinds, length, has_nulls)
    scalar = st.sampled_from([1, 0.5]).map(lambda number: (number, [number] * length))
    if width is None:
        return draw(one | one | scalar)
    given, items = zip(*(draw(one | one | scalar) for _ in range(width)), strict=True)
    return given, list(zip(*items, strict=True))


@st.composite
def batches(draw, values):
    length = draw(st.sampled_from([0, 1, 7, 600]))
    key, keys = draw(columns(list(ARRAYS), length, True))
    if draw(st.booleans()):
        rest, rests = draw(shapes(list(ARRAYS), length, True))
        key, keys = (key, rest), list(zip(keys, rests, strict=True))
    value, items = draw(values(length))
    return (key, value), list(zip(keys, items, strict=True))


def both_ways(drawn, is_tiny, **options):
    arrays, rows = [pair for pair, _ in drawn], [row for _, rows in drawn for row in rows]
    with tiny_buffers(working=1 << 15) if is_tiny else nullcontext():
        by_batch, by_row = (
            list(mr.run(mr.items([0]), lambda _, pairs=pairs: pairs, workers=0, **options))
            for pairs in (arrays, rows)
        )
    assert repr(by_batch) == repr(by_row)
    return by_row, rows


def plainly(combiner, values):
    if isinstance(combiner, tuple):
        return tuple(map(plainly, combiner, zip(*values, strict=True), strict=True))
    return combiner(list(values))


@settings(max_examples=3 * settings().max_examples)
@given(
    st.data(),
    st.sampled_from(COMBINERS) | st.tuples(*[st.sampled_from(COMBINERS)] * 3),
    st.booleans(),
)
def test_combiners_by_batch_by_row_and_in_plain_python(data, combiner, is_tiny):
    width = 3 if isinstance(combiner, tuple) else None
    one = batches(lambda length: shapes(NUMBERS, length, False, width))
    drawn = data.draw(st.lists(one, min_size=1, max_size=3))
    arrays, rows = [pair for pair, _ in drawn], [row for _, rows in drawn for row in rows]
    grouped = mr.run(mr.items(rows), None, lambda key, values: [(key, list(values))], workers=0)
    expected = [(key, plainly(combiner, values)) for key, values in grouped]
    for pairs in arrays, rows:
        with tiny_buffers(working=1 << 15) if is_tiny else nullcontext():
            found = list(mr.run(mr.items([0]), lambda _, p=pairs: p, combiner=combiner, workers=0))
        assert repr([key for key, _ in found]) == repr([key for key, _ in expected])
        for (_, value), (_, right), (_, values) in zip(found, expected, grouped, strict=True):
            assert_alike(value, right, values)


def assert_alike(found, right, values):
    """Sums of floats and huge ints round differently in another order, and nothing else may."""
    if isinstance(right, tuple):
        for one, other, column in zip(found, right, zip(*values, strict=True), strict=True):
            assert_alike(one, other, column)
    elif isinstance(right, float) and len({type(value) for value in values}) > 1:
        largest = max(abs(value) for value in values if math.isfinite(value))
        assert type(found) is float
        assert found == pytest.approx(right, abs=largest * len(values) * 1e-15, nan_ok=True)
    else:
        assert repr(found) == repr(right)


@given(st.data(), st.sampled_from([None, 2]), st.booleans())
def test_values_of_any_type_reach_a_reducer_in_order(data, width, is_tiny):
    one = batches(lambda length: shapes(list(ARRAYS), length, True, width))
    drawn = data.draw(st.lists(one, min_size=1, max_size=3))
    found, rows = both_ways(drawn, is_tiny, reducer=lambda key, values: [(key, list(values))])
    assert sum(len(values) for _, values in found) == len(rows)


def test_to_count_an_array_is_several_keys():
    words = ["b", None, "a", "b"]
    found = mr.count(mr.items([words] * 3), pa.array, workers=2)
    assert dict(found) == Counter(words * 3)
    days = mr.count(mr.items([0]), lambda _: (pa.array([date(2020, 1, 1)] * 2), np.arange(2)))
    assert list(days) == [((date(2020, 1, 1), n), 1) for n in range(2)]


def test_whole_microseconds_in_nanoseconds_are_pythons_own_times():
    times, moment = pa.array([1000], pa.timestamp("ns")), datetime(1970, 1, 1, microsecond=1)
    found = mr.run(mr.items([0]), lambda _: [(times, times)], combiner=max, workers=0)
    assert repr(list(found)) == repr([(moment, moment)])


@pytest.mark.parametrize("combiner", [sum, (sum,), mr.mean])
def test_float_sums_are_compensated_across_tasks_and_spills(combiner):
    numbers = [1e100, *[0.1] * 500, -1e100, 1, 0.5]
    pairs = [(key, (n,) if combiner == (sum,) else n) for n in numbers for key in range(9)]
    with tiny_buffers():
        found = dict(mr.run(mr.items(pairs), combiner=combiner, workers=2))
    right = math.fsum(numbers) / (len(numbers) if combiner is mr.mean else 1)
    assert np.ravel(list(found.values())) == pytest.approx([right] * 9, rel=1e-12)


def test_other_values_and_combiners_may_share_a_tuple():
    rows = [("k", (Decimal(n) / 4, f"w{n % 7}", {n % 3}, (n, None))) for n in range(300)]
    combiner = (mr.mean, mr.largest(2), lambda sets: set().union(*sets), (max, len))
    with tiny_buffers():
        ((_, found),) = mr.run(mr.items(rows), combiner=combiner, workers=2)
    words = nlargest(2, (row[1][1] for row in rows))
    assert found == (Decimal("37.375"), words, {0, 1, 2}, (299, 300))


@pytest.mark.parametrize(
    ("pair", "combiner", "message"),
    [
        ((np.arange(3), np.arange(2)), sum, "equally long"),
        ((np.arange(3), pa.array([1, None, 1])), sum, "NoneType'\na null .* give them a value$"),
        ((np.zeros(2), pa.array([1, None])), max, "a null or an empty cell is None"),
        (("k", pa.array([1, 2])), sum, "only if the key is an array too"),
        (("k", pa.scalar(1)), mr.mean, r"scalar's \.as_py"),
        (("k", (1, 2)), (min, max, len), "3 combiners need a tuple of 3"),
        ((np.arange(2), [1, 2]), max, "all of this list"),
        ((np.arange(2), np.eye(2)), sum, "all of this ndarray"),
        ((np.arange(2), {"n": np.arange(2)}), len, "all of this dict"),
        ((np.arange(2), pa.table({"n": [1, 2]})), len, "all of this Table"),
        ((pa.array([1000, 1001], pa.time64("ns")), 1), sum, "has nanoseconds"),
        ((np.zeros((2, 2)), 1), sum, "cannot be a key"),
        ((np.zeros(9, int), (np.arange(9), 1)), (lambda v: sum(v) / len(v), len), "grouped"),
    ],
)
def test_what_does_not_fit_is_refused(pair, combiner, message):
    with pytest.raises(mr.Error, match=message):
        mr.run(mr.items([0]), lambda _: [pair], combiner=combiner, workers=0)
