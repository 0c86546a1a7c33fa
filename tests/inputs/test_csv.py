"""Tables as programs and people write them: read as they were meant, or refused with a remedy."""

import csv
import gzip
import io
from pathlib import Path

import pandas
import pyarrow
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.test_formats import (
    CELLS,
    SIZES,
    as_lines,
    outcome,
    records,
    segments_of,
    strings_of,
    text,
)
from support import run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.texts import texts_of, words_of


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(content, name="a.csv"):
    Path(name).write_bytes(gzip.compress(content.encode()) if ".gz" in name else content.encode())
    return name


READ = [
    ('id\ttext\n1\t"Stop" she said\n2\t"a" or "b"\n', {}, ['"Stop" she said', '"a" or "b"']),
    ('id\ttext\tn\n1\t"a\tb"\n', {}, ['"a']),
    ('id\ttext\n1\t"a\nb"\n', {}, ["a\nb"]),
    ('id\ttext\n1\t"a\n2\tb"\n', {"quoting": "none"}, ['"a', 'b"']),
    ('id\ttext\n1\t"a\n2\tb"\n', {"quoting": "double"}, ["a\n2\tb"]),
    ("# sorted by date, text\ntext,id\nred fox,17\n", {}, ["red fox"]),
    ("#date,text\n# more\n\ntext,id\nred fox,17\n", {}, ["red fox"]),
    ("Sorted by date, text\ntext,id\nred fox,17\n", {}, ["red fox"]),
    ("Text\nas of May\nid,text\n1,red fox\n", {}, ["red fox"]),
    ("#,text\n1,text\n", {}, ["text"]),
    ('text\na\n""\n\nb\n', {}, ["a", "", "b"]),
    ("id,text\n1,a\nid,text\n2,b\n", {}, ["a", "b"]),
    ('\ufeff"text","id"\r\na,1\r\n\ufeff"text","id"\r\nb,2\ntext,id', {}, ["a", "b"]),
    ("\ufefftext\na\n\ufefftext\ntext\n", {}, ["a", "text"]),
    ('id, text\n1, "red, fox"\n2,  "a\nb"\n', {}, ["red, fox", "a\nb"]),
    ("id,text\n1, a\n", {}, [" a"]),
    ("id|text\n1|a,b\n", {}, ["a,b"]),
    ("a|b|c,text\n1,a\n", {}, ["a"]),
    ("ID,TEXT\n1,a\n", {}, ["a"]),
    ("TEXT,text\n1,a\n", {}, ["a"]),
    ("note,note,text\n1,2,a\n", {}, ["a"]),
    ('id,text\n1,"\\"a\\",\n\\\\"\n2,C:\\a\\\n', {"quoting": "backslash"}, ['"a",\n\\', "C:\\a\\"]),
    ("1;a,b,c\n2;d\n", {"names": ["id", "text"]}, ["a,b,c", "d"]),
    ('1, "a, b"\n', {"names": ["id", "text"]}, ["a, b"]),
    ("x,x\n1,a\n", {"names": ["id", "text"], "skip_rows": 1}, ["a"]),
    ("id\ttext\n1\ta\n", {"delimiter": r"\t"}, ["a"]),
    ("id\1text\n1\1a\n", {"delimiter": r"\x01"}, ["a"]),
]


@pytest.mark.parametrize(("content", "options", "expected"), READ)
def test_what_is_read(content, options, expected):
    source = mr.csv(write(content), field="text", **options)
    for window in 1, 999:
        assert records(source, 1, window) == expected
        assert text(source, 1, window) == as_lines(expected)


REFUSED = [
    ('id\ttext\n1\t"well begun\n2\tred fox\n3\tis half done"\n', "line 2.*--quoting none"),
    ('id\ttext\n1\t"well begun\n2\tred fox\n', "line 2.*--quoting none"),
    ('id,text\n1,"she said \\"stop\\""\n', "line 2.*--quoting backslash"),
    ('id,text\n1,"a\\",b"\n', "line 2.*--quoting backslash"),
    ("Text,TEXT\n1,2\n", "'text' is repeated"),
    ("1,red fox\n", "no field 'text'.*--names"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED)
def test_what_is_refused(content, message):
    for read in records, text:
        with pytest.raises(mr.Error, match=message):
            read(mr.csv(write(content), field="text"), 1, 99)


def test_whole_rows_need_a_plain_header():
    faults = {"# by, a\na,b\n": "comment", "a,a\n": "repeated", "x,,y\na,b,c\n": "no name"}
    for content, message in faults.items():
        with pytest.raises(mr.Error, match=message):
            list(mr.csv(write(content)))


def test_options_that_do_not_fit_are_refused():
    for options in {"quoting": "single"}, {"quoting": "escapes"}, {"names": "ab"}:
        with pytest.raises(mr.Error, match=r"quoting|names"):
            mr.csv("a.csv", **options)
    with pytest.raises(mr.Error, match="outside quotes"):
        list(mr.csv(write('a\nsay \\"hi\\"\n'), quoting="backslash"))


def test_columns():
    source = mr.csv(write("Title\na,x,x,B\n1,2,3,4\n"), columns=["b", "a"])
    assert [list(row.items()) for row in source] == [[("b", "4"), ("a", "1")]]
    with pytest.raises(mr.Error, match="no field 'c'"):
        list(mr.csv("a.csv", columns=["a", "c"]))


@pytest.mark.parametrize("second", ["3,4\n5,6\n", "a,c\n3,4\n", "a,b,c\n3,4,5\n"])
def test_shards_must_agree(second):
    source = mr.csv([write("", "0.csv"), write("a,b\n1,2\n"), write(second, "b.csv")])
    for read in list, lambda source: mr.count(source, list, workers=2):
        with pytest.raises(mr.Error, match=r"b\.csv, line 1.*a\.csv"):
            read(source)
    write("b,a\n4,3\n", "b.csv")
    assert list(source) == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]
    write("c\n1\n"), write("c\n2\n", "b.csv")
    assert list(source) == [{"c": "1"}, {"c": "2"}]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_what_is_passed_over_is_counted_once(name, caplog):
    write("\ufeffid,text\r\n1,a\r\n,\r\n\r\n" * 50, name)
    with tiny_buffers():
        result = mr.wordcount(name, field="text", workers=2)
    assert list(result) == [("a", 50)]
    assert (result.stats["repeated_headers"], result.stats["empty_rows"]) == (49, 100)
    assert "49 repeated headers" in caplog.text


@given(strings_of(*'a,\t""\r\n\n', "t,u", "t\tu", most=12), SIZES)
def test_pyarrow_reads_and_counts_as_python_does(body, window):
    def read(source, as_text):
        [(segment, reading)] = segments_of(source, 1, window, Cuts.LINES)
        if as_text:
            found = b"".join(texts_of(segment, reading, words_of))
        else:
            found = as_lines(r for batch in segment.batches(reading) for r in batch.records)
        return found, +reading.skips.passed_over

    for header in "t\n", "t,u\n", "t\tu\n":
        for name, quoting in ("a.csv", None), ("a.tsv", None), ("a.csv", "none"):
            source = mr.csv(write(header + body, name), field="t", quoting=quoting)
            assert outcome(read, source, True) == outcome(read, source, False)


NAMES = ["x", "y"]
TABLES = st.lists(st.tuples(CELLS, CELLS).filter(any), max_size=6)


def check(rows, window, **options):
    assert records(mr.csv("a.csv", **options), 1, window) == [
        dict(zip(NAMES, row, strict=True)) for row in rows
    ]
    assert text(mr.csv("a.csv", field="y", **options), 1, window) == as_lines(y for _, y in rows)


@given(TABLES, st.sampled_from(",;\t|: "), SIZES)
def test_what_libraries_write_reads_back(rows, delimiter, window):
    options = {"delimiter": delimiter, "quoting": "double"}
    frame = pandas.DataFrame(rows, columns=NAMES, dtype=str)
    frame.to_csv("a.csv", sep=delimiter, index=False, lineterminator="\r\n")
    check(rows, window, **options)
    without_header = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
    pyarrow.csv.write_csv(pyarrow.table(frame), "a.csv", without_header)
    check(rows, window, names=NAMES, **options)
    as_spark = {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}
    csv.writer(out := io.StringIO(), delimiter=delimiter, **as_spark).writerows([NAMES, *rows])
    write(out.getvalue())
    check(rows, window, delimiter=delimiter, quoting="backslash")


@settings(max_examples=20)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), SIZES)
def test_what_mapreduce_writes_reads_back(rows, window):
    rows = [("x", "y"), *rows]
    mr.run(mr.items(rows), lambda row: [row], output="a.csv", format="tsv", workers=0)
    check(rows, window, names=NAMES, quoting="escapes")


@pytest.mark.parametrize("header", ["a,b", ",".join(f"c{n}" for n in range(300_000))], ids=len)
def test_rows_whose_cells_would_not_fit_are_refused(header):
    write(f"{header}\n{'ab,' * 299_999}ab\n")
    write("def mapper(row):\n    yield len(row)\n", "job.py")
    done = run_mr("run", "job.py", "a.csv", "--input-format=csv", "--memory=128M")
    assert b"300,000 fields is too large; it needs --memory" in done.stderr


def test_short_rows_after_a_long_one_come_in_small_batches():
    source = mr.csv(write(f't\n"{"a\n" * 5000}"\n' + "b\n" * 5000))
    [(segment, reading)] = segments_of(source, 1, 800, None)
    sizes = [len(batch.records) for batch in segment.batches(reading)]
    assert sum(sizes) == 5001 and max(sizes) < 200


@pytest.mark.parametrize("rows", [0, 1, 100])
@pytest.mark.parametrize(
    "second", ["text,id\nb,2\n", '\ufeff"text","id"\r\nb,2\r\n', "text, id\n", "text,id"]
)
def test_a_second_header_in_another_order_is_refused(second, rows):
    write("id,text\n" + "1,text\n" * rows + second, "a.csv")
    with pytest.raises(mr.Error, match=f"line {rows + 2}: .* another order"):
        mr.wordcount("a.csv", field="text", workers=0)


def test_rows_that_only_resemble_a_header_are_data():
    write("0,1\n1,0\n", "a.csv")
    assert list(mr.csv("a.csv")) == [{"0": "1", "1": "0"}]
    write("id,text\ntext,di\n", "a.csv")
    assert list(mr.csv("a.csv", field="text")) == ["di"]
    write("id,text\ntext,id\n", "a.csv")
    assert list(mr.csv("a.csv", names=["id", "text"], skip_rows=1, field="text")) == ["id"]
