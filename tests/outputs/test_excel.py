"""Excel workbooks, read back with openpyxl."""

import os
import random
import sys
import tempfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy
import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from support import run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.outputs.formats import excel


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.txt").write_text("x\n")


def write(records, output="out.xlsx", **settings):
    mr.run("one.txt", lambda _: records, output=output, workers=0, **settings).close()


def read(path="out.xlsx"):
    return list(openpyxl.load_workbook(path).active.values)


def test_text_stays_text():
    texts = ["=1+1", "007", "{=A1}", "http://example.com", "#N/A", "TRUE", " a\n\tb ", "<r>&</r>"]
    texts += ["", "\r\x00", "_x0041_", "é" * 32_767, "😀" * 16_383]
    write([{"=name": text} for text in texts])
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [unescape(cell.value) for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_values_keep_their_types():
    same = (None, True, 1 - 10**15, 0.1 + 0.2, 1e300, time(1, 2, 3), timedelta(70, 1, 2000))
    same += (datetime(1900, 3, 1), datetime(9999, 12, 31, 23, 59, 59, 999_000))
    write([(*same, date(2024, 2, 29), Decimal("19.99"), numpy.int8(3), [1, "a"])])
    assert read() == [(*same, datetime(2024, 2, 29), 19.99, 3, '[1, "a"]')]


@pytest.mark.parametrize(
    "value",
    [
        *(10**15, -(2**53) - 1, Decimal("0.1234567890123456"), Decimal("1e999"), Decimal("sNaN")),
        *(float("nan"), float("inf"), numpy.float32("nan"), 5e-324),
        *("a" * 32_768, "😀" * 16_384, ["a" * 32_767], "\udcff", "_x0041_x0042_", b"a"),
        *(datetime(2024, 1, 1, tzinfo=UTC), time(1, tzinfo=UTC), time(microsecond=1)),
        *(date(1900, 2, 28), timedelta(-1), object()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_a_cell_cannot_hold_is_refused(value):
    Path("out.xlsx").write_text("old")
    with pytest.raises(mr.Error, match="in the field 'b'") as caught:
        write([{"a": 1, "b": value}])
    assert "one.txt" in str(caught.value)
    assert Path("out.xlsx").read_text() == "old"


def test_the_most_columns():
    write([tuple(range(16_384))])
    assert read() == [tuple(range(16_384))]
    with pytest.raises(mr.Error, match="16,384 columns"):
        write([tuple(range(16_385))])


@pytest.mark.parametrize("output", ["out.xlsx", "folder.xlsx/"])
def test_the_header_counts_among_the_most_rows(output, monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", 3)
    with pytest.raises(mr.Error, match="holds 3 rows"):
        write([1, 2, 3], output, header=["n"])
    write([1, 2, 3], output)


def test_too_many_rows_stop_the_job_at_once(monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", 3)
    with pytest.raises(mr.Error, match="holds 3 rows"):
        write(range(10**18))


def test_workers_give_the_same_bytes_and_parts_the_same_rows():
    rng = random.Random(1)
    rows = [(f"{number:04}", rng.random()) for number in range(300)]
    Path("rows.txt").write_text("".join(f"{key} {value}\n" for key, value in rows))

    def parse(line):
        yield {"key": line.split()[0], "value": float(line.split()[1])}

    with tiny_buffers():
        mr.run("rows.txt", parse, output="out.xlsx", workers=2)
    result = mr.run("rows.txt", parse, output="parts.xlsx/", workers=0, part_size="4K")
    result.save("saved.xlsx")
    assert read() == [("key", "value"), *rows]
    assert Path("saved.xlsx").read_bytes() == Path("out.xlsx").read_bytes()
    parts = [read(path) for path in sorted(Path("parts.xlsx").glob("part-*.xlsx"))]
    assert len(parts) > 1
    assert [row for part in parts for row in part[1:]] == rows


def test_the_command_line():
    assert run_mr("wordcount", "-", "-o", "out.xlsx", stdin=b"007 =1+1 007").returncode == 0
    assert read() == [("word", "count"), ("007", 2), ("=1+1", 1)]


def test_no_records():
    write([], header=["a", "b"])
    assert read() == [("a", "b")]


def test_temporary_files_go_in_scratch(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "missing")
    os.mkdir("scratch")
    write([1], scratch="scratch")
    assert read() == [(1,)]
    assert not os.listdir("scratch")


def test_a_missing_extra_is_refused_before_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(mr.Error, match=r"\[excel\]"):
        mr.run("one.txt", lambda _: 1 / 0, output="out.xlsx", workers=0)


def test_partitions():
    write([{"n": n, "side": "ab"[n % 2]} for n in range(6)], "out.xlsx/", partition_by="side")
    for side, numbers in {"a": [0, 2, 4], "b": [1, 3, 5]}.items():
        assert [row[0] for row in read(f"out.xlsx/side={side}/part-00000.xlsx")] == ["n", *numbers]
