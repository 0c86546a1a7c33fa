"""JSONL as other programs write it, by whole rows, by field and by columns."""

import json
import tracemalloc

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs.test_formats import CELLS, SIZES, VALUES, records, text
from support import run_mr

import mapreduce as mr
from mapreduce.kernels.formats.swelling import size_as_json

BOM = "\ufeff"


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (tmp_path / "a.jsonl").write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / "a.jsonl"

    return write


@given(st.lists(VALUES, max_size=4), SIZES, SIZES)
def test_columns_equal_the_fields_of_loads(write, values, step, window):
    path = write(*(json.dumps({"a": v, "x": [v], '"': 1, "u": {"v": v}}) for v in values))
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for names in ["u", "a"], ["a"], ['"', "x"], ["u.v", "a"]:
        expected = [{name: (row | {"u.v": row["a"]})[name] for name in names} for row in rows]
        assert repr(records(mr.jsonl(path, columns=names), step, window)) == repr(expected)


@given(st.lists(st.tuples(CELLS, st.integers(-99, 99)), min_size=1, max_size=5), SIZES, SIZES)
def test_what_pandas_and_mapreduce_write_reads_back(tmp_path, pairs, step, window):
    rows, path = [{"t": t, "n": n} for t, n in pairs], tmp_path / "a.jsonl"
    pandas.DataFrame(rows).to_json(path, orient="records", lines=True, force_ascii=step % 2)
    assert records(mr.jsonl(path), step, window) == rows
    mr.run(mr.items(rows), output=path, workers=0)
    assert records(mr.jsonl(path), step, window) == rows


def test_a_missing_column_is_a_malformed_record(write):
    path = write('{"a": 1, "b": 2}', '{"a": 3}')
    with pytest.raises(mr.Error, match="line 2: there is no field 'b'"):
        list(mr.jsonl(path, columns=["a", "b"]))
    assert list(mr.jsonl(path, columns=["b"], skip_bad=1)) == [{"b": 2}]


def test_a_path_goes_through_lists(write):
    chats = [[{"c": "a b"}, {"tool": 1}, None, {"c": "b"}], [], None, [[{"c": "d"}]]]
    path = write(*(json.dumps({"m": chat}) for chat in chats))
    expected = [["a b", None, None, "b"], [], None, [["d"]]]
    assert list(mr.jsonl(path, field="m.c")) == expected
    assert list(mr.jsonl(path, columns=["m.c"])) == [{"m.c": each} for each in expected]
    assert list(mr.wordcount(path, field="m.c")) == [("b", 2), ("a", 1), ("d", 1)]
    with pytest.raises(mr.Error, match="line 1: there is no field 'x'; the fields are: 'c'"):
        list(mr.jsonl(path, field="m.x"))


@given(SIZES, SIZES)
def test_files_joined_with_cat(write, step, window):
    path = write(BOM + '{"t": "a"}', BOM * 2 + f'{{"t": "{BOM}b"}}', BOM, BOM + '{"t": "c"}')
    assert records(mr.jsonl(path), step, window) == [{"t": "a"}, {"t": BOM + "b"}, {"t": "c"}]
    assert text(mr.jsonl(path, field="t"), step, window).decode() == f"a\n{BOM}b\nc\n"


def test_blank_lines_are_counted(write):
    result = mr.wordcount(write("", '{"t": "a"}', " \t", '{"t": "a"}', ""), field="t")
    assert (list(result), result.stats["empty_rows"]) == ([("a", 2)], 3)


@pytest.mark.parametrize("field", ["t", "t.u"])
@pytest.mark.parametrize("depth", [5000, 500_000])
def test_deep_nesting_is_refused_with_the_limit(write, depth, field):
    path = write('{"t": ' + "[" * depth + "]" * depth + "}")
    done = run_mr("wordcount", path, "--field", field, "-m", "2G")
    assert done.returncode == 1
    assert b"limit of 200 levels" in done.stderr
    assert b"a.jsonl, line 1" in done.stderr
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize(
    "item",
    [[[]], {"x": 1}, 1.5, 10**6, "ab", "[{,:" * 99, '\\"é' * 99, "x" * 999 + "😀", "я" * 999],
)
def test_the_size_of_parsed_json_is_foreseen(write, item, escapes):
    path = write(json.dumps([item] * 2000, ensure_ascii=escapes))
    line = path.read_bytes()
    tracemalloc.start()
    try:
        value = json.loads(line)
        size = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert len(value) == 2000
    assert 0.9 * size <= size_as_json(memoryview(line)) <= 2 * size
