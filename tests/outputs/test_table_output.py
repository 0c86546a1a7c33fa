"""An Arrow table in a Parquet output gives just what its rows would."""

import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyarrow import parquet

import mapreduce as mr
from mapreduce.callbacks.tables import Rows

NOON = datetime(2020, 6, 1, 12)
POINT = pa.struct([("x", pa.int8()), ("tags", pa.list_(pa.string()))])
COLUMNS = [
    (pa.null(), [None]),
    (pa.bool_(), [True, False]),
    (pa.int8(), [-128, 0, 127]),
    (pa.int64(), [-(2**63), 2**63 - 1]),
    (pa.uint64(), [0, 2**64 - 1]),
    (pa.float32(), [0.1, float("inf")]),
    (pa.float64(), [-0.5, 1e300]),
    (pa.string(), ["", "é", "long" * 20]),
    (pa.string_view(), ["", "long" * 20]),
    (pa.dictionary(pa.int32(), pa.string()), ["a", "bc"]),
    (pa.binary(), [b"", b"\xff\0"]),
    (pa.binary(2), [b"ab", b"cd"]),
    (pa.uuid(), [UUID(int=7).bytes]),
    (pa.date32(), [date.min, date.max]),
    (pa.time32("s"), [time(0), time(23, 59, 59)]),
    (pa.duration("ms"), [timedelta(-3), timedelta(milliseconds=5)]),
    (pa.timestamp("ns"), [NOON, NOON.replace(microsecond=1)]),
    (pa.timestamp("s", "Asia/Tokyo"), [NOON.replace(tzinfo=UTC)]),
    (pa.decimal128(12, 9), [Decimal(0), Decimal("-123.5"), Decimal("1E-9")]),
    (pa.list_(pa.int16()), [[], [1, None, 3]]),
    (pa.list_(pa.int16()), [[]]),
    (pa.list_(POINT), [[None, {"x": 1, "tags": ["a"]}], []]),
    (POINT, [{"x": None, "tags": []}, {"x": 2, "tags": ["a", None]}]),
]
RARE = [
    (pa.list_(pa.float32(), 2), [[1, 2], [3, None]]),
    (pa.map_(pa.string(), pa.string()), [[("a", "b")], []]),
    (pa.list_(pa.dictionary(pa.int32(), pa.string())), [["a"], []]),
    (pa.timestamp("ns"), [0, 1, 2000]),
    (pa.date64(), [date(2020, 1, 1)]),
]


def array_of(rng, arrow, values, length=100):
    choices = values + [None] * rng.randrange(2)
    return pa.array(rng.choices(choices, k=length + 3), arrow).slice(3)


def rows_in(records):
    return [row for one in records for row in ([one] if type(one) is dict else one.to_pylist())]


def outcome(path, records, **settings):
    try:
        result = mr.run(mr.items([0]), lambda _: records, output=path, workers=0, **settings)
    except mr.Error:
        return "refused"
    table = parquet.read_table(path)
    return table.schema, table.to_pylist(), len(result), list(result)


@pytest.mark.parametrize("is_declared", [False, True])
def test_common_types_need_no_rows(tmp_path, monkeypatch, is_declared):
    rng = random.Random(1)
    table = pa.table({f"c{n}": array_of(rng, *one, 300) for n, one in enumerate(COLUMNS)})
    table = pa.concat_tables([table, table.slice(101)])
    settings = {"schema": table.schema} if is_declared else {}
    expected = outcome(tmp_path / "rows.parquet", table.to_pylist(), **settings)
    path = tmp_path / "table.parquet"
    with monkeypatch.context() as patch:
        patch.delattr(Rows, "__iter__")
        result = mr.run(mr.items([0]), lambda _: [table], output=path, workers=0, **settings)
    found = parquet.read_table(path)
    assert (found.schema, found.to_pylist(), len(result), list(result)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_types_is_unified_or_refused_as_its_rows_are(tmp_path, seed):
    rng = random.Random(seed)
    for number in range(30):
        at = rng.randrange(len(COLUMNS + RARE))
        near = (COLUMNS + RARE)[max(at - 2, 0) : at + 2]
        tables = [pa.table({rng.choice("aab"): array_of(rng, *rng.choice(near))}) for _ in "12"]
        records = [*tables[0].to_pylist()[:2], tables[1], *tables[1].to_pylist()[:2], tables[0]]
        schema = pa.schema([pa.field(name, rng.choice(near)[0]) for name in "ab"])
        settings = rng.choice([{}, {"header": ["b", "a"]}, {"schema": schema}])
        expected = outcome(tmp_path / f"rows{number}.parquet", rows_in(records), **settings)
        assert outcome(tmp_path / f"tables{number}.parquet", records, **settings) == expected


def test_a_required_column_refuses_nulls(tmp_path):
    schema = pa.schema([pa.field("a", pa.int64(), nullable=False), ("b", pa.int64())])
    for table in pa.table({"a": [1, None] * 50}), pa.table({"b": range(100)}):
        with pytest.raises(mr.Error, match="the schema needs one"):
            mr.run(mr.items([table]), output=tmp_path / "o.parquet", schema=schema, workers=0)


@pytest.mark.parametrize("settings", [{"part_size": "64K"}, {"partition_by": "half"}])
def test_parts_and_the_result_hold_every_row_in_order(tmp_path, settings):
    def mapper(half):
        yield pa.table({"n": range(half * 20_000, (half + 1) * 20_000), "half": [half] * 20_000})

    result = mr.run(
        mr.items([0, 1]), mapper, output=f"{tmp_path}/o.parquet/", workers=2, **settings
    )
    files = sorted(tmp_path.rglob("part-*.parquet"))
    assert len(files) >= (6 if "part_size" in settings else 2)
    numbers = [n for file in files for n in parquet.read_table(file)["n"].to_pylist()]
    assert numbers == list(mr.run(result, lambda row: [row["n"]])) == list(range(40_000))
