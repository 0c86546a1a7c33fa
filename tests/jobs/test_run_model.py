"""`mr.run` and `mr.count` against a sequential model, on random keys, values and buffers."""

import math
from collections import Counter, namedtuple
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import IntEnum, StrEnum
from uuid import UUID, SafeUUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import tiny_buffers

import mapreduce as mr


def plain(key):
    if type(key) is tuple:
        return tuple(map(plain, key))
    return key.item() if isinstance(key, np.generic) else key


def rank(key):
    """Return what is equal for keys that meet, and sorts in the documented order."""
    if isinstance(key := plain(key), tuple):
        return 13, tuple(map(rank, key))
    if isinstance(key, datetime):
        return (8, key - datetime.min.replace(tzinfo=UTC)) if key.tzinfo else (7, key)
    if isinstance(key, time):
        return 9 + bool(key.tzinfo), key
    if key != key:
        return (2,)
    kinds = {type(None): 0, int | float | Decimal: 1, str: 3, bytes: 4, date: 6}
    kinds |= {timedelta: 11, UUID: 12}
    return next(number for kind, number in kinds.items() if isinstance(key, kind)), key


def model(pairs, combiner=None, sort_key=None):
    groups = {}
    for key, value in pairs:
        groups.setdefault(rank(key), (plain(key), []))[1].append(value)
    for _, (key, values) in sorted(groups.items()):
        if sort_key:
            values.sort(key=lambda value: rank(sort_key(value)))
        yield key, combiner(values) if combiner else values


def run(pairs, engine, **options):
    is_tiny, workers = engine
    if "combiner" not in options:
        options["reducer"] = lambda key, values: [(key, list(values))]
    with tiny_buffers() if is_tiny else nullcontext():
        return mr.run(mr.items(pairs), lambda pair: [pair], workers=workers, **options)


def assert_same(found, expected):
    """Compare types and forms too, and NaN with NaN."""
    assert list(map(repr, found)) == list(map(repr, expected))


EDGES = [2**bits + step for bits in (7, 8, 31, 53, 62, 63, 64, 200) for step in (-1, 0, 1)]
integers = st.integers(-2, 2) | st.sampled_from(EDGES + [-n for n in EDGES]) | st.integers()
numbers = st.one_of(
    integers,
    st.booleans(),
    st.floats(),
    integers.map(float),
    st.sampled_from([-0.0, 0.5, -0.5, 5e-324, -5e-324, math.nan, math.inf, -math.inf]),
)
texts = st.text("\0\1\t\x7fa\xe9\ud800\uffff\U0010ffff", max_size=3) | st.text(max_size=20)
zones = st.sampled_from([None, UTC, timezone(timedelta(hours=1)), timezone(timedelta(hours=-23))])
noons = st.datetimes(datetime(2020, 1, 1, 11), datetime(2020, 1, 1, 13, 59), timezones=zones)
decimals = st.one_of(
    st.decimals().filter(lambda number: not number.is_snan()),
    st.floats().map(Decimal.from_float),
    st.builds("{}.{}".format, integers, st.sampled_from(["0", "1", "10", "5", "0" * 30 + "1"])).map(
        Decimal
    ),
)
scalars = st.one_of(
    st.none(),
    decimals,
    st.times(timezones=zones),
    noons.map(lambda moment: moment.timetz().replace(minute=0, second=0, microsecond=0)),
    st.timedeltas(),
    st.uuids() | st.integers(0, 2).map(lambda number: UUID(int=number)),
    numbers,
    texts,
    st.lists(st.sampled_from([0, 1, 2, 97, 255]), max_size=4).map(bytes),
    st.dates(),
    st.datetimes(timezones=zones),
    noons.map(lambda moment: moment.replace(minute=0, second=0, microsecond=0)),
)
numpy_scalars = st.sampled_from(
    [
        *(np.int8(1), np.uint64(2**64 - 1), np.float32(0.5), np.float64(1), np.float64("nan")),
        *(np.bool_(True), np.str_("a"), np.bytes_(b"a")),
        *(np.datetime64("2020-01-01"), np.datetime64("2020-01-01T12:00"), np.timedelta64(1, "s")),
    ]
)
keys = st.recursive(
    scalars | numpy_scalars, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=4
)
Pair = namedtuple("Pair", "first second")


@dataclass
class Plain:
    first: object
    second: object


@dataclass(frozen=True, slots=True)
class Slotted:
    first: object
    second: object


class Day(date):
    pass


odd_zones = zones | st.sampled_from(
    [ZoneInfo("Europe/Paris"), ZoneInfo.no_cache("Asia/Tokyo"), timezone(timedelta(0), "Z")]
)
objects = st.one_of(
    st.datetimes(timezones=odd_zones),
    st.times(timezones=odd_zones),
    st.sampled_from([Decimal("-0E+3"), Decimal("sNaN12"), Day(1, 2, 3), timedelta.min, date.max]),
    st.sets(st.integers(0, 7)),
    st.frozensets(st.integers(0, 7)),
)
values = st.recursive(
    scalars
    | numpy_scalars
    | objects
    | st.decimals()
    | st.complex_numbers()
    | st.text(min_size=300),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        *(st.builds(kind, inner, inner) for kind in (Pair, Plain, Slotted)),
        st.dictionaries(st.integers() | texts, inner, max_size=2),
    ),
    max_leaves=4,
)
engines = st.tuples(st.booleans(), st.sampled_from([0, 0, 2]))
costly = settings(max_examples=settings().max_examples // 2)  # each example is many tasks


@st.composite
def pairs_of(draw, keys, values):
    """Many pairs from few keys and values, so that keys repeat and buffers fill."""
    some_keys, some_values = (draw(st.lists(one, min_size=1, max_size=9)) for one in (keys, values))
    random = draw(st.randoms(use_true_random=True))
    size = draw(st.sampled_from([0, 3, 30, 200]))
    return [(random.choice(some_keys), random.choice(some_values)) for _ in range(size)]


@given(pairs_of(keys, values), engines)
def test_groups(pairs, engine):
    assert_same(run(pairs, engine), model(pairs))


@pytest.mark.parametrize(
    "kind",
    [numbers, numbers | decimals | st.just(0.1), texts, keys],
    ids=["numbers", "decimals", "texts", "any"],
)
@given(data=st.data())
def test_keys_meet_if_equal_and_sort_as_sorted_does(kind, data):
    pairs = [(key, at) for at, key in enumerate(data.draw(st.lists(kind, max_size=25)))]
    assert_same(run(pairs, (False, 0)), model(pairs))


def test_keys_that_other_engines_have_split_or_merged():
    close = [2**53 + 1, float(2**53), 2**53, -0.0, 0, math.nan, -math.nan, np.float32("nan")]
    close += ["a", "a\0", "a\0b", ("a", "b"), ("a\0b",), (("a",), "b"), (("a", "b"),), np.int8(0)]
    pairs = [(key, at) for at, key in enumerate(close * 2)]
    assert_same(run(pairs, (True, 2)), model(pairs))


# Sums of these do not round.
exact = st.integers(-9, 9) | st.booleans() | st.integers(-99, 99).map(lambda n: n / 4)


@costly
@given(pairs_of(keys, exact) | pairs_of(keys, integers | st.booleans()), engines)
def test_sum(pairs, engine):
    assert_same(run(pairs, engine, combiner=sum), model(pairs, sum))


@pytest.mark.parametrize("combiner", [min, max])
@costly
@given(pairs=pairs_of(keys, numbers.filter(lambda n: n == n)), engine=engines)
def test_min_and_max(combiner, pairs, engine):
    assert_same(run(pairs, engine, combiner=combiner), model(pairs, combiner))


@pytest.mark.parametrize("combiner", [sum, min, max])
@costly
@given(pairs_of(st.integers(0, 9), st.sampled_from([0.0, -0.0, -1.5, 2, math.nan, math.inf])))
def test_odd_floats_combine_across_spills(combiner, pairs):
    assert_same(run(pairs, (True, 0), combiner=combiner), model(pairs, combiner))


@pytest.mark.parametrize("combiner", [min, max])
@pytest.mark.parametrize("tied", [(0.0, -0.0), (-0.0, 0.0), (1, 1.0, True), (1.0, 1), ("a", "a")])
def test_min_and_max_keep_the_first_of_equals(combiner, tied):
    pairs = [("key", value) for value in tied for _ in range(50)]
    assert_same(run(pairs, (False, 0), combiner=combiner), [("key", tied[0])])


@costly
@given(pairs_of(keys, texts), engines)
def test_a_combiner_sees_values_in_input_order(pairs, engine):
    assert_same(run(pairs, engine, combiner="".join), model(pairs, "".join))


@costly
@given(pairs_of(keys, st.integers()), engines)
def test_every_key_meets_the_combiner(pairs, engine):
    def distinct(parts):
        return sorted({n for part in parts for n in (part if isinstance(part, list) else [part])})

    assert_same(run(pairs, engine, combiner=distinct), model(pairs, distinct))


def test_a_combiner_keeps_the_order_over_many_batches():
    def mapper(_):
        return (("key", f"{number:5}" * 2000) for number in range(1000))

    def combiner(parts):
        return "".join(part[:5] if len(part) == 10_000 else part for part in parts)

    result = mr.run(mr.items([0]), mapper, combiner=combiner, workers=0)
    assert list(result) == [("key", "".join(f"{number:5}" for number in range(1000)))]


@costly
@given(pairs_of(keys, keys), engines)
def test_sorted_values(pairs, engine):
    assert_same(run(pairs, engine, sort_values=True), model(pairs, sort_key=lambda value: value))


@costly
@given(pairs_of(keys, st.tuples(numbers, st.lists(st.integers(), max_size=2))), engines)
def test_values_sorted_stably_by_a_function(pairs, engine):
    def first(value):
        return value[0]

    assert_same(run(pairs, engine, sort_values=first), model(pairs, sort_key=first))


@costly
@given(
    pairs_of(keys, st.none()),
    engines,
    st.none() | st.integers(0, 4),
    st.integers(0, 5),
    st.sampled_from(["count", "key"]),
)
def test_count(pairs, engine, top, min_count, order):
    ranked = sorted(model(pairs, len), key=lambda row: -row[1])
    expected = [row for row in ranked if row[1] >= min_count][:top]
    if order == "key":
        expected.sort(key=lambda row: rank(row[0]))
    options = {"top": top, "min_count": min_count, "order": order, "workers": engine[1]}
    with tiny_buffers() if engine[0] else nullcontext():
        assert_same(mr.count(mr.items(pairs), lambda pair: [pair[0]], **options), expected)


@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize("options", [{}, {"combiner": sum}, {"sort_values": True}])
def test_many_keys_through_spills_and_merge_passes(workers, options):
    pairs = [((number * 7919 % 401) / 2, -number) for number in range(2000)]
    result = run(pairs, (True, workers), **options)
    assert result.stats["spills"] > 9
    sort_key = (lambda value: value) if "sort_values" in options else None
    assert_same(result, model(pairs, options.get("combiner"), sort_key))


def test_subclasses_meet_their_base_and_keep_their_form():
    point, level, tag = namedtuple("Point", "x y"), IntEnum("Level", "LOW"), StrEnum("Tag", "a")
    forms = [level.LOW, 1, tag.a, "a", point(1, 2), (1, 2)]
    found = mr.count(mr.items(forms), lambda key: [key], workers=2)
    assert_same(found, [(form, 2) for form in forms[::2]])


def test_moments():
    import pandas as pd

    twice = datetime(2020, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
    noon = datetime(2020, 1, 1, 12)
    forms = [np.datetime64(noon, "ns"), pd.Timestamp(noon), twice, twice.replace(fold=1)]
    found = mr.count(mr.items([*forms, twice.astimezone(UTC)]), lambda key: key, workers=0)
    assert_same(found, [(noon, 2), (twice, 2), (twice.replace(fold=1), 1)])
    with pytest.raises(mr.Error, match="a NaTType cannot be a key"):
        run([(pd.NaT, 0)], (False, 0))


@given(st.lists(values, max_size=20))
def test_values_keep_their_types_and_forms(some):
    pairs = [(0, value) for value in some]
    assert_same(run(pairs, (False, 0)), model(pairs))


@pytest.mark.parametrize("workers", [0, 2])
def test_instances_keep_what_is_not_in_their_fields(workers):
    @dataclass
    class Hooked:
        cache: int

        def __getstate__(self):
            return {"cache": 0}

    @dataclass(slots=True)
    class Unset:
        first: int
        second: int = field(init=False)

    extra, shared = Plain(1, 2), []
    extra.note = "kept"
    pairs = [(0, value) for value in (extra, Hooked(5), Unset(1), Plain(shared, shared))]
    [(_, (extra, hooked, unset, sharing))] = run(pairs, (False, workers))
    assert (extra.note, hooked, unset.first) == ("kept", Hooked(0), 1)
    assert not hasattr(unset, "second")
    assert sharing.first is sharing.second


def test_a_uuid_keeps_its_safety_and_a_descriptor_is_passed_by():
    class Doubling:
        def __get__(self, item, kind):
            return 0 if item is None else item.__dict__["size"]

        def __set__(self, item, size):
            item.__dict__["size"] = 2 * size

    @dataclass
    class Doubled:
        size: int = Doubling()

    some = [UUID(int=2**128 - 1), UUID(int=1, is_safe=SafeUUID.safe), Doubled(3)]
    [(_, found)] = run([(0, value) for value in some], (False, 0))
    assert found == some
    assert [one.is_safe for one in found[:2]] == [SafeUUID.unknown, SafeUUID.safe]


def test_deep_and_cyclic_values():
    deep, cyclic = [], []
    for _ in range(60):
        deep = [deep]
    cyclic.append(cyclic)
    pairs = [(0, deep), (0, cyclic), (0, Counter("aab")), (0, bytearray(b"x")), (0, range(3))]
    assert_same(run(pairs, (False, 0)), model(pairs))
