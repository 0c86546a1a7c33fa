"""Parquet output and a Result's Arrow stream, read back by other libraries."""

import random
import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy
import pandas
import polars
import pyarrow as pa
import pytest
from pyarrow import parquet

import mapreduce as mr

Point = namedtuple("Point", "x y")


@dataclass
class Box:
    name: str
    corner: Point


def row(n):
    return {
        "id": n,
        "text": None if n % 7 == 0 else f"é{n}" * (n % 5),
        "late": None if n < 100_000 else date(2020, 1, 1) + timedelta(n % 999),
        "price": Decimal(n).scaleb(-(n // 50_000)) if n % 50 == 0 else None,
        "nested": None if n % 3 else {"tags": ["a", None][: n % 4], "ok": n % 2 == 0},
    }


def sql(query, **tables):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(query).to_arrow_table()


def written(path, records, **settings):
    mr.run(mr.items(records), output=path, workers=1, **settings)
    return parquet.read_table(path)


@pytest.mark.parametrize("name", ["out.parquet", "out.parquet/"])
def test_every_reader_gets_the_records_back(tmp_path, name):
    path, expected = f"{tmp_path}/{name}", [row(n) for n in range(110_000)]
    mr.run(mr.items(range(len(expected))), lambda n: [row(n)], output=path, workers=2)
    table = parquet.read_table(path)
    assert table.to_pylist() == expected
    assert table["id"].num_chunks > 1
    files = path + "*.parquet" * name.endswith("/")
    assert sql(f"from '{files}'").cast(table.schema).equals(table)
    assert polars.read_parquet(files).equals(polars.from_arrow(table))
    assert pa.table(pandas.read_parquet(path)).cast(table.schema).equals(table)
    assert list(mr.run(mr.parquet(path))) == expected


def random_value(rng, shape):
    if rng.random() < 0.2:
        return None
    if isinstance(shape, list):
        return [random_value(rng, shape[0]) for _ in range(rng.randrange(3))]
    if isinstance(shape, dict):
        return {name: random_value(rng, one) for name, one in shape.items()}
    return rng.choice(shape)


def test_every_kind_survives_in_tiny_parts(tmp_path):
    kinds = [
        (True, False),
        (-(2**63), 0, 2**63 - 1),
        (0, 2**64 - 1),
        (1, -(2**53), 0.1, float("inf")),
        ("", "\0é😀"),
        (b"", b"\xff"),
        (date.min, date.max),
        (datetime.min, datetime.max),
        (datetime(2020, 1, 1, tzinfo=UTC),),
        (time.min, time.max),
        (timedelta(-3, 1, 1),),
        (Decimal("1E+5"), Decimal("-0.001")),
        (Decimal("1E+50"), Decimal("0.5")),
        (UUID(int=5),),
    ]
    shape = {f"{n}": {"one": kind, "many": [{"deep": [kind]}]} for n, kind in enumerate(kinds)}
    rng = random.Random(1)
    records = [{name: random_value(rng, one) for name, one in shape.items()} for _ in range(60)]
    table = written(f"{tmp_path}/out.parquet/", records, part_size="16K")
    assert table.to_pylist() == records
    assert len(list(tmp_path.glob("*/*.parquet"))) > 3
    assert written(tmp_path / "again.parquet", records, schema=table.schema).equals(table)


def test_fields_may_come_and_go(tmp_path):
    records = [{"a": 1, "e": {}}, {"b": {"x": (1,)}}, {"b": {"y": numpy.float32(2)}, "a": 0.5}]
    assert written(tmp_path / "out.parquet", records).to_pydict() == {
        "a": [1.0, None, 0.5],
        "e": [[], None, None],
        "b": [None, {"x": [1], "y": None}, {"x": None, "y": 2.0}],
    }


CLASHES = [
    (True, 1),
    ("a", b"a"),
    (date(2020, 1, 1), datetime(2020, 1, 1)),
    (datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)),
    (2**53 + 1, 0.5),
    (0.5, 2**53 + 1),
    (-1, 2**63),
    ([1], {"a": 1}),
    ([1], ["a"]),
    (Decimal("1E+60"), Decimal("1E-60")),
]
UNWRITABLE = [2**64, "\ud800", 1j, {1: 2}, Decimal("NaN"), numpy.datetime64(1, "ns")]


@pytest.mark.parametrize("values", CLASHES + [(None, value) for value in UNWRITABLE], ids=ascii)
def test_values_that_no_type_holds_are_refused(values):
    result = mr.run(mr.items([{"odd": value} for value in values]), workers=1)
    with pytest.raises(mr.Error, match=r"field 'odd'.*\nat record 2 "):
        pa.table(result)


@pytest.mark.parametrize(("texts", "place"), [(["1\ntrue\n"], "0.jsonl"), (["1\n", "true\n"], "")])
def test_a_misfit_leaves_the_old_output(tmp_path, texts, place):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.jsonl").write_text(text)
    (old := tmp_path / "out.parquet").write_text("old")
    with pytest.raises(mr.Error, match=f"(?s)(?=.*field 'odd')(?=.*{place})"):
        mr.run(mr.jsonl(f"{tmp_path}/*.jsonl"), lambda value: [{"odd": value}], output=old)
    assert old.read_text() == "old"


def test_a_schema_is_obeyed(tmp_path):
    columns = {
        "small": (pa.int8(), -128),
        "single": (pa.float32(), 3),
        "price": (pa.decimal128(5, 2), Decimal("1.500")),
        "when": (pa.timestamp("ms", "Europe/Paris"), datetime(2020, 1, 1, tzinfo=UTC)),
        "counts": (pa.map_(pa.int16(), pa.string()), [(1, "a")]),
        "vector": (pa.list_(pa.float32(), 2), [1.0, 2.0]),
        "label": (pa.dictionary(pa.int32(), pa.string()), "x"),
        "inner": (pa.struct([pa.field("a", pa.int8(), nullable=False)]), {"a": 1}),
        "digest": (pa.binary(2), b"ab"),
    }
    schema = pa.schema([(name, kind) for name, (kind, _) in columns.items()])
    record = {name: value for name, (_, value) in columns.items()}
    table = written(tmp_path / "out.parquet", [record, {"vector": [0, 0]}], schema=schema)
    assert table.schema == schema
    assert table.to_pylist() == [record, dict.fromkeys(record) | {"vector": [0, 0]}]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.int8(), 128),
        (pa.int64(), 1.5),
        (pa.int64(), True),
        (pa.int64(), None),
        (pa.float32(), 1e39),
        (pa.float32(), 2**24 + 1),
        (pa.date32(), datetime(2020, 1, 1, 1)),
        (pa.timestamp("s"), datetime(2020, 1, 1, 0, 0, 0, 1)),
        (pa.timestamp("ns"), datetime.max),
        (pa.decimal128(3, 1), Decimal("0.25")),
        (pa.decimal128(3, 1), 100),
        (pa.binary(), "a"),
        (pa.list_(pa.int8(), 2), [1]),
        (pa.struct({"a": pa.int8()}), {"b": 1}),
    ],
    ids=str,
)
def test_a_schema_shortens_nothing(tmp_path, kind, value):
    schema = pa.schema([pa.field("odd", kind, nullable=False)])
    with pytest.raises(mr.Error, match="field 'odd"):
        written(tmp_path / "out.parquet", [{"odd": value}], schema=schema)


def test_tuples_need_names(tmp_path):
    path = tmp_path / "out.parquet"
    with pytest.raises(mr.Error, match="header="):
        written(path, [("a", 1)])
    assert written(path, [("a", 1)], header=("k", "n")).to_pylist() == [{"k": "a", "n": 1}]


@pytest.mark.parametrize("header", [None, ("a", "b")])
def test_no_records_make_a_valid_file(tmp_path, header):
    path = tmp_path / "out.parquet"
    assert written(path, [], header=header).column_names == list(header or ["value"])
    assert len(sql(f"from '{path}'")) == len(polars.read_parquet(path)) == 0


def test_the_command_line_writes_counts(tmp_path):
    (tmp_path / "in.txt").write_text("b a b\n")
    command = [sys.executable, "-m", "mapreduce", "wordcount", "in.txt", "-o", "out.parquet"]
    subprocess.run(command, cwd=tmp_path, check=True)
    table = parquet.read_table(tmp_path / "out.parquet")
    assert table.sort_by("word").to_pydict() == {"word": ["a", "b"], "count": [1, 2]}


def test_save_keeps_the_schema(tmp_path):
    schema = pa.schema({"y": pa.int8(), "x": pa.int8()})
    mr.run(mr.items([Point(1, 2)]), schema=schema).save(tmp_path / "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet") == pa.table({"y": [2], "x": [1]}, schema)


@pytest.mark.parametrize(
    ("records", "settings", "expected"),
    [
        ([{"a": 1}, {"b": "x"}], {}, {"a": [1, None], "b": [None, "x"]}),
        ([Box("b", Point(1, 2))], {}, {"name": ["b"], "corner": [{"x": 1, "y": 2}]}),
        ([("a", (1, 2))], {"header": ("k", "x", "y")}, {"k": ["a"], "x": [1], "y": [2]}),
        ([("a", (1,))], {}, {"key": ["a"], "value": [[1]]}),
        ([("a", 1, 2)], {}, {"column_0": ["a"], "column_1": [1], "column_2": [2]}),
        ([None, *range(9000)], {}, {"value": [None, *range(9000)]}),
    ],
)
def test_a_result_is_an_arrow_stream(records, settings, expected):
    result = mr.run(mr.items(records), workers=1, **settings)
    assert pa.table(result).to_pydict() == expected
    assert polars.DataFrame(result).to_dict(as_series=False) == expected
    assert sql("from result", result=result).to_pydict() == expected
    assert pandas.DataFrame(result).equals(pandas.DataFrame(list(result)))
