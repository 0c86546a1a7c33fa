import dataclasses
import json
import os
import random
import resource
from collections import defaultdict, namedtuple

import duckdb
import polars
import pyarrow.dataset
import pytest
from support import run_mr, tiny_buffers

import mapreduce as mr

AWKWARD = [
    "../x",
    "a/b",
    "..",
    "",
    None,
    "a=b",
    "%41",
    "é 中",
    "a+b ",
    "\n",
    "en",
    "EN",
    "x_$folder$",
]
NULL_LIKE = ["__HIVE_DEFAULT_PARTITION__", "NULL"]
Row = namedtuple("Row", "lang n")


@dataclasses.dataclass
class Document:
    lang: str
    n: int


def write(records, folder, by="lang", **settings):
    settings = {"workers": 0} | settings
    return mr.run(mr.items(records), output=folder, partition_by=by, **settings)


def contents(folder):
    parts = sorted(folder.rglob("part-*"))
    return {str(part.relative_to(folder)): part.read_text() for part in parts}


def grouped(rows, *fields):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[field] for field in fields)].append(row)
    return groups


def by_number(rows):
    return sorted(rows, key=lambda row: row["n"])


@pytest.mark.parametrize(
    "seed, name", [(0, "a.jsonl"), (1, "a.jsonl.zst"), (2, "a.csv.gz"), (3, "a.parquet")]
)
def test_large_and_small_partitions_keep_their_order(tmp_path, seed, name):
    draw = random.Random(seed)
    rows = [
        {
            "a": str(min(int(draw.paretovariate(1)), 5) + n // 300),
            "n": str(n),
            "b": draw.choice("xy"),
        }
        for n in range(1000)
    ]
    with tiny_buffers():
        result = write(rows, tmp_path / name, ["b", "a"], workers=2 * (seed == 0), part_size="2K")
    assert list(result) == rows
    assert len(result) == len(rows)
    read = getattr(mr, name.split(".")[1])
    assert grouped(read(tmp_path / name), "a", "b") == grouped(rows, "a", "b")


def test_any_value_is_a_name_inside_the_folder(tmp_path):
    rows = [{"lang": lang, "n": n} for n, lang in enumerate(AWKWARD + NULL_LIKE)]
    write(rows, tmp_path / "out.jsonl")
    assert os.listdir(tmp_path) == ["out.jsonl"]
    assert len({name.casefold() for name in os.listdir(tmp_path / "out.jsonl")}) == len(rows) + 1
    assert by_number(mr.jsonl(tmp_path / "out.jsonl")) == rows


def test_other_programs_read_the_values_back(tmp_path):
    rows = [{"lang": lang, "n": n} for n, lang in enumerate(AWKWARD)]
    write(rows, out := tmp_path / "out.parquet")
    table = pyarrow.dataset.dataset(out, partitioning="hive").to_table()
    assert by_number(table.to_pylist()) == rows
    found = duckdb.sql(f"select lang, n from '{out}/*/*.parquet' order by n").fetchall()
    assert found == [(row["lang"], row["n"]) for row in rows]


def test_a_schema_loses_the_field_too(tmp_path):
    schema = pyarrow.schema([("n", pyarrow.int8()), ("lang", pyarrow.string())])
    write([(1, "../x"), (2, None)], out := tmp_path / "out.parquet", schema=schema)
    table = polars.read_parquet(f"{out}/**/*.parquet", hive_partitioning=True).sort("n")
    assert table.rows() == [(1, "../x"), (2, None)]
    assert table.dtypes == [polars.Int8, polars.String]


@pytest.mark.parametrize(
    "records, name, settings, expected",
    [
        ([Row("en", 1)], "out", {}, "1\n"),
        ([Row("en", 1)], "out.csv", {}, "n\n1\n"),
        ([Document("en", 1)], "out.jsonl", {}, '{"n": 1}\n'),
        ([(("en", 1), 2)], "out.tsv", {"header": ["lang", "a", "b"]}, "a\tb\n1\t2\n"),
        ([{"lang": "en"}], "out.jsonl", {"header": ["n", "lang"]}, '{"n": null}\n'),
        ([{"lang": "en", "data": b"ab"}] * 2, "out.bin", {}, "abab"),
    ],
)
def test_kinds_of_record(tmp_path, records, name, settings, expected):
    write(records, tmp_path / name, **settings)
    assert contents(tmp_path / name) == {f"lang=en/part-00000{name[3:]}": expected}


def test_counts_and_a_saved_result(tmp_path):
    mr.count(mr.items("abab"), str.upper, workers=0).save(tmp_path / "out", partition_by="key")
    assert contents(tmp_path / "out") == {"key=A/part-00000": "2\n", "key=B/part-00000": "2\n"}


def test_word_counts_by_a_number_warn_of_the_type(tmp_path):
    out = tmp_path / "out.csv"
    done = run_mr(
        "wordcount", "-", "-o", out, "--partition-by", "count", stdin=b"b a c " + b"d " * 9
    )
    assert b"int values of 'count' become text" in done.stderr
    assert contents(out) == {
        "count=1/part-00000.csv": "word\na\nb\nc\n",
        "count=9/part-00000.csv": "word\nd\n",
    }


def test_no_records_give_an_empty_output(tmp_path):
    write([], tmp_path / "out.jsonl")
    assert list(mr.jsonl(tmp_path / "out.jsonl")) == []


@pytest.mark.parametrize(
    "bad, message",
    [
        ({"n": 1}, "no field 'lang'"),
        (("en", 1), "name the fields with header="),
        ({"lang": "en"}, "leaves no field"),
        ({"lang": "/" * 100, "n": 1}, "'lang'.*too long"),
        ({"lang": "\ud800", "n": 1}, "'lang'.*not valid Unicode"),
        ({"lang": ["en"], "n": 1}, "'lang'.*cannot name a folder"),
        ({"lang": 1, "n": 1}, "'lang' holds both str and int"),
        ({"lang": "de", "m": 1}, "lack the field 'm'"),
    ],
)
def test_a_bad_record_fails_with_its_place(tmp_path, bad, message):
    (tmp_path / "in").write_text("good\nbad\n")
    records = {"good": {"lang": "1", "n": 0}, "bad": bad}
    settings = {"output": tmp_path / "out.csv", "partition_by": "lang", "workers": 0}
    with pytest.raises(mr.Error, match=rf"(?s){message}.*\nat .*in\b.*2"):
        mr.run(tmp_path / "in", lambda line: [records[line]], **settings)
    assert os.listdir(tmp_path) == ["in"]


def test_types_that_differ_between_tasks_are_refused(tmp_path):
    sources = [mr.items([{"lang": lang, "n": 0}]) for lang in (1, "1")]
    with pytest.raises(mr.Error, match="both int and str"):
        mr.run(sources, output=tmp_path / "out", partition_by="lang", workers=0)


def test_a_name_outside_the_header_is_refused(tmp_path):
    with pytest.raises(mr.UsageError, match="'lang' is none of a, b"):
        write([], tmp_path / "out", header=["a", "b"])


def test_many_partitions_need_few_descriptors_and_a_file_each(tmp_path):
    rows = [{"lang": str(n % 100), "n": n} for n in range(1000)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 40, limits[1]))
    try:
        with tiny_buffers():
            write(rows, tmp_path / "out.jsonl", part_size="1M")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert contents(tmp_path / "out.jsonl") == {
        f"lang={lang}/part-00000.jsonl": "".join(
            json.dumps({"n": row["n"]}) + "\n" for row in group
        )
        for (lang,), group in grouped(rows, "lang").items()
    }
