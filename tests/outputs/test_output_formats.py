"""TSV and JSONL, in a file or a folder of parts, plain or compressed."""

import csv
import dataclasses
import datetime
import decimal
import json
import random
from pathlib import Path

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs.test_formats import CELLS, VALUES
from storage.test_compression import bz2, gzip, lzma, zstd
from support import as_tsv, count_words, run_mr, tiny_buffers

import mapreduce as mr

UNPACKERS = {"": bytes, ".gz": gzip.decompress, ".bz2": bz2.decompress}
UNPACKERS |= {".xz": lzma.decompress, ".ZST": zstd.decompress}
ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})
TEXT = random.Random(1).randbytes(600).hex(" ")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(records, name):
    mr.run(mr.items([records]), lambda records: records, output=name, workers=0)
    return Path(name).read_bytes().decode()


@given(st.lists(VALUES, max_size=5))
def test_jsonl_equals_dumps(values):
    expected = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)
    assert written(values, "a.jsonl") == expected.encode(errors="backslashreplace").decode()


@given(st.lists(st.lists(CELLS | st.integers() | st.floats(), min_size=1, max_size=3).map(tuple)))
def test_tsv_equals_a_join_of_escaped_fields(rows):
    lines = ("\t".join(str(field).translate(ESCAPES) for field in row) + "\n" for row in rows)
    assert written(rows, "a.tsv") == "".join(lines)


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("record", "tsv", "jsonl"),
    [
        ("a\tb\\", "a\tb\\", r'"a\tb\\"'),
        ((("a", 1), (None, True)), "a\t1\t\tTrue", '[["a", 1], [null, true]]'),
        ({"a": "\t"}, r'{"a": "\t"}', r'{"a": "\t"}'),
        (("a", ["\t"]), 'a\t["\\\\t"]', r'["a", ["\t"]]'),
        ((1, {3, 2}), "1\t[2, 3]", "[1, [2, 3]]"),
        ((numpy.float32(0.5), numpy.arange(2)), "0.5\t[0, 1]", "[0.5, [0, 1]]"),
        ((datetime.date(2024, 1, 2),), "2024-01-02", '["2024-01-02"]'),
        ((decimal.Decimal("1.10"),), "1.10", '["1.10"]'),
        ([Point(1)], '[{"x": 1}]', '[{"x": 1}]'),
    ],
)
def test_how_each_kind_of_record_is_written(record, tsv, jsonl):
    assert written([record], "a.txt") == tsv + "\n"
    assert written([record], "a.JSONL") == jsonl + "\n"


def test_what_json_cannot_hold_is_named_and_nothing_is_written():
    with pytest.raises(mr.Error, match="JSON has no bytes"):
        written([b"a"], "a.jsonl")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("extension", UNPACKERS)
def test_a_file_and_a_folder_of_parts_hold_the_same(extension):
    counts, unpack = count_words(TEXT), UNPACKERS[extension]
    with tiny_buffers(working=1 << 16):
        result = mr.wordcount(mr.items([TEXT]), output=f"a.tsv{extension}", workers=0)
        result.save(f"parts.jsonl{extension}/")
    assert unpack(Path(f"a.tsv{extension}").read_bytes()) == as_tsv(counts)

    success, *parts = sorted(Path(f"parts.jsonl{extension}").iterdir())
    assert (success.name, parts[1].name) == ("_SUCCESS", f"part-00001.jsonl{extension}")
    lines = unpack(b"".join(part.read_bytes() for part in parts)).splitlines()
    rows = [{"word": word, "count": count} for word, count in counts]
    assert list(map(json.loads, lines)) == list(mr.jsonl(success.parent)) == rows

    mr.wordcount(mr.items([]), output=f"empty{extension}", workers=0)
    assert unpack(Path(f"empty{extension}").read_bytes()) == b""
    assert list(mr.text(f"empty{extension}")) == []


def test_the_command_line_picks_the_format_by_option_and_then_by_extension():
    text, jsonl = b'"a\\ "a\\', b'{"word": "\\"a\\\\", "count": 2}\n'
    assert run_mr("wordcount", "-", "--format", "jsonl", stdin=text).stdout == jsonl
    run_mr("wordcount", "-", "-o", "a.jsonl.gz", stdin=text)
    assert gzip.decompress(Path("a.jsonl.gz").read_bytes()) == jsonl
    run_mr("wordcount", "-", "-o", "a.jsonl", "--format", "tsv", stdin=text)
    assert Path("a.jsonl").read_bytes() == b'"a\\\t2\n'


def test_pandas_loads_any_word():
    text = "null NA nan \"open 007 1e3 #x a\\b ' ,"
    mr.wordcount(mr.items([text]), output="a.tsv", workers=0)
    options = {"quoting": csv.QUOTE_NONE, "na_filter": False, "dtype": {"word": str}}
    frame = pandas.read_csv("a.tsv", sep="\t", names=["word", "count"], **options)
    assert list(frame.itertuples(index=False, name=None)) == count_words(text)
