"""Each input format against Python's own reader, wherever segments and windows are cut."""

import csv
import io
import json
import re
from contextlib import contextmanager
from unittest import mock

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import count_words

import mapreduce as mr
from mapreduce.inputs.files.listing import Listing
from mapreduce.inputs.files.windows import Cuts
from mapreduce.inputs.formats.csv import reader
from mapreduce.inputs.reading import Reading
from mapreduce.inputs.segments import FileSegment
from mapreduce.inputs.texts import texts_of, words_of
from mapreduce.kernels.formats import string_columns
from mapreduce.resources import budget
from mapreduce.resources.sizes import GIB


def strings_of(*parts, most=12):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


SIZES = st.integers(1, 60)
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
TEXTS = strings_of(*"ab é😀\u3000\u2028\x85\0\n\r", "\r\n", most=30)
CELLS = strings_of(*'ab é😀\ufeff,;\t"\\\n\r', "\r\n", "a long stretch" * 3, most=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(CELLS, inner, max_size=3),
    max_leaves=4,
)


def segments_of(source, step, window, cuts):
    """Yield the source cut every `step` bytes, wherever its reader allows that."""
    sizes = budget.divide(4 * GIB, 1)._replace(window=window, in_process=0)
    reading = Reading(sizes, cuts, None, lambda size: None)
    for file in Listing(source._patterns):
        reader = source._reader.for_file(file, cuts is not None)
        step = step if reader.can_split(file) else file.size + 1
        for start in range(0, file.size + 1, step):
            yield FileSegment(file, reader, start, min(start + step, file.size)), reading


def records(source, step, window):
    segments = segments_of(source, step, 8 * window, None)
    return [r for each, reading in segments for b in each.batches(reading) for r in b.records]


def text(source, step, window, cuts=Cuts.WORDS):
    segments = segments_of(source, step, window, cuts)
    return b"".join(t for each, reading in segments for t in texts_of(each, reading, words_of))


def as_lines(values):
    return "".join(f"{words_of(value)}\n" for value in values).encode()


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except mr.Error as error:
        return str(error)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@given(TEXTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030"]), SIZES, SIZES)
def test_text_and_files_equal_open(write, content, encoding, step, window):
    path = write("a.txt", content.encode(encoding))
    whole = path.read_text(encoding)
    lines = [line.removesuffix("\n") for line in io.StringIO(whole)]
    assert records(mr.text(path, encoding=encoding), step, window) == lines
    assert records(mr.files(path, encoding=encoding), 100, window) == [(str(path), whole)]


def test_no_cut_doubles_or_loses_anything(write):
    content = "a\r\n\r\n😀😀\u3000b\rc\u2003\n\ufeffd é"
    path = write("a.txt", "\ufeff" + content)
    for step in range(1, 36):
        for window in range(1, 36, 2):
            assert records(mr.text(path), step, window) == re.split("\r\n|\r|\n", content)
            assert text(mr.text(path), step, window).decode() == content


@pytest.mark.parametrize("size", [4096, 128 * 1024, 1024 * 1024])
def test_a_file_may_end_with_its_page(write, size):
    content = ("abc " * size)[: size - 4] + "last"
    assert list(mr.wordcount(write("a.txt", content), workers=1)) == count_words(content)


@given(
    st.lists(st.sampled_from([b"a", b" ", b"\n", b"\xff", b"\xc3", b"\xa9", b"\xf0\x9f"])), SIZES
)
def test_replace_equals_decode(write, parts, size):
    path = write("a.txt", b"".join(parts))
    expected = b"".join(parts).decode(errors="replace").splitlines()
    assert records(mr.text(path, errors="replace"), size, size) == expected


@given(st.lists(VALUES, max_size=5), ENDS, st.booleans(), SIZES, SIZES)
@example([2**70, float("nan"), "\ud800", -0.0, 1e400, {"a": -(2**64)}], "\n", False, 9, 60)
def test_jsonl_equals_loads(write, values, end, is_spaced, step, window):
    def read(values, field):
        path = write(
            "a.jsonl", (end + " " + end if is_spaced else end).join(map(json.dumps, values))
        )
        return repr(records(mr.jsonl(path, field=field), step, window))

    expected = repr([json.loads(json.dumps(value)) for value in values])
    assert read(values, None) == expected
    assert read([{"x": value, "é": value} for value in values], "é") == expected
    assert read([{'"': value} for value in values], '"') == expected
    assert read([{"a": {"b": value}, "b": 0} for value in values], "a.b") == expected
    assert read([{"a": {"b": 0}, "a.b": value} for value in values], "a.b") == expected


@given(st.lists(CELLS | st.none() | st.integers() | st.lists(CELLS, max_size=2)), SIZES, SIZES)
def test_the_text_of_a_jsonl_field_is_its_values(write, values, step, window):
    lines = (json.dumps({"id": 1, "t": value}, ensure_ascii=False) + "\n" for value in values)
    source = mr.jsonl(write("a.jsonl", "".join(lines)), field="t")
    assert text(source, step, window) == as_lines(values)


@pytest.mark.parametrize(
    "other", ["01", "1.", "-", "tru", "[1,]", '{"a"}', '"\\x"', '"\\u12"', '"\t"', '1}{"t":"b"']
)
def test_jsonl_is_checked_outside_the_field_too(write, other):
    source = mr.jsonl(write("a.jsonl", f'{{"t": "a", "x": {other}}}\n'), field="t")
    for read in records, text:
        with pytest.raises(mr.Error, match="line 1: not JSON"):
            read(source, 99, 99)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=6),
    st.sampled_from(",;\t"),
    ENDS,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    SIZES,
)
def test_csv_equals_dict_reader(write, rows, delimiter, end, quoting, window):
    lines = []
    for row in [("a", "b", "c"), *rows]:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n"))
    path = write("a.csv", end.join(lines))
    options = {"quoting": "double"} if delimiter == "\t" else {}
    with path.open(encoding="utf-8", newline="") as file:
        expected = [row for row in csv.DictReader(file, delimiter=delimiter) if any(row.values())]
    assert records(mr.csv(path, **options), 1, window) == expected
    for field in "ac":
        column = [row[field] for row in expected]
        assert records(mr.csv(path, field=field, **options), 1, window) == column
        with watching_kernel() as answers:
            assert text(mr.csv(path, field=field, **options), 1, window) == as_lines(column)
        assert None not in answers
        assert answers or not rows


@contextmanager
def watching_kernel():
    answers, parse = [], reader.regular_columns
    with mock.patch.object(
        reader, "regular_columns", lambda *a: answers.append(parse(*a)) or answers[-1]
    ):
        yield answers


@given(st.lists(strings_of(*'a ,,""\r\n\n\0', '","', most=10), min_size=8, max_size=8), SIZES)
def test_both_csv_parsers_agree_on_any_text(write, bodies, window):
    for body in bodies:
        for header in "t\n", "t,u\n", "u,t,\n":
            source = mr.csv(write("a.csv", header + body), field="t")
            with mock.patch.object(reader, "regular_columns", lambda *_: None):
                found = outcome(records, source, 1, 99)
            assert outcome(records, source, 1, window) == found
            expected = found if isinstance(found, str) else as_lines(found)
            answer = outcome(text, source, 1, window)
            assert answer == expected


@given(st.lists(CELLS | st.none()), st.sampled_from(["string", "large_string"]), st.integers(0, 11))
def test_any_slice_of_a_column_as_lines(texts, kind, start):
    assert string_columns.as_lines(pyarrow.array(texts, kind)[start:]) == as_lines(texts[start:])


def test_a_null_hides_the_text_in_its_place():
    buffers = [pyarrow.py_buffer(b"\5"), *pyarrow.array(["a", "b", "c"]).buffers()[1:]]
    assert (
        string_columns.as_lines(pyarrow.Array.from_buffers(pyarrow.string(), 3, buffers))
        == b"a\n\nc\n"
    )


@given(st.lists(CELLS | st.none(), max_size=12), st.integers(1, 5), st.integers(50, 900), SIZES)
def test_parquet_equals_read_table(tmp_path, texts, group, step, window):
    schema = {
        "n": "int64",
        "t": "string",
        "l": "large_string",
        "u": pyarrow.struct({"t": "string"}),
    }
    rows = [{"n": n, "t": t, "l": t, "u": (t and {"t": t}) or None} for n, t in enumerate(texts)]
    path = tmp_path / "a.parquet"
    table = pyarrow.Table.from_pylist(rows, pyarrow.schema(schema))
    pyarrow.parquet.write_table(table, path, row_group_size=group)
    assert records(mr.parquet(path), step, window) == rows
    assert records(mr.parquet(path, field="u.t"), step, window) == [t or None for t in texts]
    for field in "t", "l", "u.t":
        assert text(mr.parquet(path, field=field), step, window) == as_lines(texts)
    assert text(mr.parquet(path, field="n"), step, window) == as_lines(range(len(texts)))
