"""CSV, headers, raw bytes, the names and sizes of parts, and `keep`."""

import csv
import dataclasses
import gzip
import io
import json
import os
import random
from collections import namedtuple
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy
import pandas
import polars
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.storage import local

Pair = namedtuple("Pair", "a b")


@dataclasses.dataclass
class Box:
    a: object
    b: object


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(records, name, **settings):
    return mr.run(mr.items(records), output=name, **{"workers": 0} | settings)


texts = st.text('a,"\t\r\n #\\\ufeffé', max_size=6)


@given(st.lists(st.tuples(texts, texts), max_size=30), st.sampled_from([",", "\t"]))
def test_any_text_is_read_back_by_csv(rows, delimiter):
    name = "out.csv" if delimiter == "," else "out.tsv"
    with tiny_buffers():
        write(rows, name, header=("x", "y z"))
    with open(name, newline="") as file:
        assert list(map(tuple, csv.reader(file, delimiter=delimiter))) == [("x", "y z"), *rows]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz/"])
def test_other_tools_read_a_table_back(name):
    rows = [
        {
            "n": n,
            "text": f'"{n}",\n',
            "day": date(2020, 1, 1 + n % 9),
            "late": n if n > 90 else None,
        }
        for n in range(100)
    ]
    with tiny_buffers(piece=1024):
        write(rows, name, workers=2)
    files = sorted(map(str, Path(name).glob("part-*"))) or [name]
    assert (len(files) > 1) == name.endswith("/")
    types = {"n": "int64", "text": "string", "day": "date32", "late": "int64"}
    options = pyarrow.csv.ConvertOptions(column_types=types)
    tables = [pyarrow.csv.read_csv(file, convert_options=options) for file in files]
    assert pyarrow.concat_tables(tables).to_pylist() == rows
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    found = database.read_csv(files, header=True, dtype={"late": "BIGINT"}).fetchall()
    assert found == [tuple(row.values()) for row in rows]
    schema = {"n": polars.Int64, "text": polars.String, "day": polars.Date, "late": polars.Int64}
    assert polars.concat(polars.read_csv(file, schema=schema) for file in files).to_dicts() == rows
    frame = pandas.concat(map(pandas.read_csv, files))
    assert list(frame["text"]) == [row["text"] for row in rows] and frame["late"].count() == 9
    as_text = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert list(mr.csv(name)) == as_text


@pytest.mark.parametrize(
    ("records", "header", "expected"),
    [
        ([{"a": 1, "b": None}], None, "a,b\n1,\n"),
        ([Pair("", Decimal("1.50"))], None, 'a,b\n"",1.50\n'),
        ([Box([1, "x"], True)], None, 'a,b\n"[1, ""x""]",True\n'),
        ([(("x", 1), 2.5)], None, "x,1,2.5\n"),
        ([(("x", 1), 2.5)], "abc", "a,b,c\nx,1,2.5\n"),
        ([(("x", 1), 2.5)], "kv", 'k,v\n"[""x"", 1]",2.5\n'),
        ([[1, 2], Pair(3, 4)], "xy", "x,y\n1,2\n3,4\n"),
        ([{"b": 1}, {"b": 2, "a": 3}], "ab", "a,b\n,1\n3,2\n"),
        (["a,b", None], None, '"a,b"\n""\n'),
        ([], "ab", "a,b\n"),
        ([], None, ""),
    ],
)
def test_how_each_kind_of_record_is_a_row(records, header, expected):
    write(records, "out.csv", header=header and list(header))
    assert Path("out.csv").read_bytes() == expected.replace("\n", "\r\n").encode()


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("records", "name", "header", "message"),
    [
        ([{"a": 1}, {"a": 1, "b": 2}], "out.csv", None, "lack the field 'b'.*header="),
        ([{"a": 1, "b": 2}, {"b": 1, "a": 2}], "out.csv", None, "change order"),
        ([(1, 2), (1, 2, 3)], "out.csv", None, "2 fields"),
        ([{"a": 1, "z": 2}], "out.csv", ["a"], "(?s)'z' is not in the header.*record 1"),
        ([(1, 2), (1,)], "out.jsonl", ["a", "b"], "record 2"),
        ([{"a": object()}], "out.csv", None, "(?s)field 'a'.*record 1"),
        ([(1, object())], "out.tsv", None, "JSON has no object"),
        ([b"a", "b"], "out.bin", None, "(?s)takes bytes.*record 2"),
    ],
)
def test_a_record_that_does_not_fit_leaves_the_old_output(records, name, header, message, workers):
    Path(name).write_text("old")
    with pytest.raises(mr.Error, match=message):
        write(records, name, header=header, workers=workers)
    assert Path(name).read_text() == "old"


def test_no_value_is_written_as_a_shortened_repr():
    numbers = numpy.arange(2000)
    write([Box(numbers, 1), (Box(numbers, 1), pandas.Series(numbers))], "out.tsv")
    alone, row = Path("out.tsv").read_text().splitlines()
    box = {"a": numbers.tolist(), "b": 1}
    assert [json.loads(alone), *map(json.loads, row.split("\t"))] == [box, box, box["a"]]


def test_every_kind_of_job_has_its_columns():
    Path("in").write_text("b a,c b\n")
    mr.wordcount("in").save("words.csv")
    mr.count("in", str.split, output="keys.csv")
    run_mr("wordcount", "in", "--header", "w,n", "-o", "words.jsonl")
    run_mr("stream", "in", "--mapper", r"tr ' ' '\t'", "--header", "x,y,z", "-o", "lines.csv")
    assert Path("words.csv").read_text() == 'word,count\nb,2\n"a,c",1\n'
    assert Path("keys.csv").read_text() == 'key,count\nb,2\n"a,c",1\n'
    assert list(mr.jsonl("words.jsonl")) == [{"w": "b", "n": 2}, {"w": "a,c", "n": 1}]
    assert Path("lines.csv").read_text() == 'x,y,z\nb,"a,c",b\n'


def test_bytes_follow_one_another():
    with tiny_buffers():
        write([bytes([n, 10]) for n in range(200)], "out.bin.gz", workers=2)
    assert gzip.decompress(Path("out.bin.gz").read_bytes())[::2] == bytes(range(200))


@pytest.mark.parametrize(
    ("name", "settings", "part"),
    [
        ("out/", {}, "part-00000"),
        ("run.2027/", {}, "part-00000"),
        ("out.gz/", {}, "part-00000.gz"),
        ("out.json.zst/", {}, "part-00000.json.zst"),
        ("out/", {"format": "csv"}, "part-00000.csv"),
        ("out.tsv.gz/", {"format": "jsonl"}, "part-00000.jsonl.gz"),
    ],
)
def test_parts_carry_their_extensions(name, settings, part):
    write([(1, 2)], name, **settings)
    assert sorted(os.listdir(name)) == ["_SUCCESS", part]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("a.xls", "a.zip", "a.csv.lz4", "a.parquet.gz", "a.tar.gz/")),
        ("a.csv", {"part_size": "1M"}),
        ("a/", {"part_size": 0}),
        ("a.csv", {"header": "ab"}),
        ("a.csv", {"header": ["a", "a"]}),
        ("a.csv", {"schema": pyarrow.schema([])}),
        ("a.parquet", {"schema": {"a": int}}),
        ("a.bin", {"header": ["a"]}),
        (None, {"keep": False}),
        (None, {"partition_by": "a"}),
    ],
)
def test_what_cannot_be_written_is_refused_before_work(name, settings):
    with pytest.raises(mr.UsageError):
        mr.run(mr.items([1]), lambda _: os.mkdir("ran"), output=name, workers=0, **settings)
    assert not os.listdir()


@pytest.mark.parametrize("workers", [1, 3])
def test_parts_have_about_their_size_whatever_the_workers(workers):
    lines = [f"{n:099}" for n in range(5000)]
    write(lines, "out.gz/", part_size="50K", workers=workers, memory="1G")
    parts = [gzip.decompress(part.read_bytes()) for part in sorted(Path("out.gz").glob("part-*"))]
    assert all(50 << 10 <= len(part) < 66 << 10 for part in parts[:-1])
    assert io.StringIO(b"".join(parts).decode()).read().split() == lines


def test_a_result_that_is_not_kept_has_its_length_and_no_records():
    result = write(range(5), "out", keep=False)
    assert (len(result), result.stats["output_bytes"]) == (5, 10)
    assert "not kept" in repr(result)
    with pytest.raises(mr.Error, match="keep=False"):
        list(result)


def test_the_disk_holds_little_more_than_the_output(tmp_path, scratch, monkeypatch):
    rng, sizes, finish = random.Random(0), [], local.LocalWriter.finish
    Path("in").write_text("".join(f"{rng.getrandbits(64)} {'text ' * 20}\n" for _ in range(40_000)))

    def measure(writer):
        finish(writer)
        files = [*scratch.rglob("*"), *tmp_path.glob(".mapreduce-*/**/*")]
        sizes.append(sum(file.stat().st_size for file in files if file.is_file()))

    monkeypatch.setattr(local.LocalWriter, "finish", measure)
    with tiny_buffers(window=1 << 14, block=1 << 12, piece=1 << 16, task=1 << 22):
        result = mr.run("in", output="out.zst/", keep=False, workers=0)
    assert 1 <= max(sizes) / result.stats["output_bytes"] <= 1.3
