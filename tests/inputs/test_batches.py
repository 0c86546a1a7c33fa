"""Sources in lists and in Arrow's record batches have the same rows as they do one by one."""

import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow
import pytest
from pyarrow import parquet
from support import tiny_buffers

import mapreduce as mr

TYPES = {"n": int, "x": float, "ok": bool, "s": str, "d": Decimal, "day": date, "at": datetime}
ROWS = [
    {
        "n": n,
        "x": n / 4,
        "ok": n % 3 == 0,
        "s": "é" * (n % 4),
        "d": Decimal(n - 9) / 8,
        "day": date(1960 + n, 1, 2),
        "at": datetime(1960 + n, 1, 2, 3, 4, 5, 6),
    }
    if n % 7
    else dict.fromkeys(TYPES)
    for n in range(30)
]


def write_jsonl(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


def write_parquet(path, rows):
    path.parent.mkdir(exist_ok=True)
    parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=11)


def rows_in(batches):
    assert len({batch.schema for batch in batches}) == 1
    return [row for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize("columns", [None, ["year", "n"], ["year"], ["s"]])
@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_record_batches_hold_the_rows(tmp_path, kind, columns):
    for year in "12":
        write = write_jsonl if kind == "jsonl" else write_parquet
        write(tmp_path / f"year={year}" / f"a.{kind}", ROWS)
    types = {name: (TYPES | {"year": str})[name] for name in columns or TYPES}
    options = {"types": types} if kind == "jsonl" else {}
    source = getattr(mr, kind)(tmp_path, columns=columns, **options)
    rows = [row | {"year": year} for year in "12" for row in ROWS]
    rows = [{name: row[name] for name in columns or row} for row in rows]
    with tiny_buffers():
        assert list(source) == rows == rows_in(list(source.arrow()))
        assert rows_in(list(source.head(33).arrow())) == rows[:33]
        if columns is None:
            assert list(mr.run(source.arrow(), workers=2)) == rows


def test_csv_columns_keep_the_first_order_and_folders_take_types(tmp_path):
    for year, text in enumerate(["a,b\n1,2\n", "b,a\n4,3\n"]):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "a.csv").write_text(text)
    for kind in (str, int):
        source = mr.csv(tmp_path, types={"year": int} if kind is int else None)
        rows = [{"a": "1", "b": "2", "year": kind(0)}, {"a": "3", "b": "4", "year": kind(1)}]
        assert list(source) == rows == rows_in(list(source.arrow()))


def test_text_has_named_columns(tmp_path):
    (path := tmp_path / "a.txt").write_text("é\n\nb")
    assert rows_in(list(mr.text(path).arrow())) == [{"text": text} for text in ("é", "", "b")]
    assert rows_in(list(mr.files(path).arrow())) == [{"path": str(path), "text": "é\n\nb"}]
    firsts = mr.run(mr.text(path).arrow().head(1), lambda rows: [(mr.input_path(), len(rows))])
    assert list(firsts) == [(str(path), 3)]


def test_lists_stay_within_a_file_and_the_budget(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("".join(f"{name}{n}\n" for n in range(100)))
    source = mr.text(tmp_path)
    assert list(map(len, source.batches(70))) == [70, 30, 70, 30]
    with tiny_buffers(record=1024):
        found = list(mr.run(source.batches(70), lambda b: [(mr.input_path(), b)]))
    assert [line for _, lines in found for line in lines] == list(source)
    assert all(line[0] == path[-1] for path, lines in found for line in lines)
    assert 1 < max(len(lines) for _, lines in found) < 70
    assert list(mr.run(mr.items(iter(range(5))).batches(2))) == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize("how", ["batches", "arrow"])
def test_an_exception_names_the_rows(tmp_path, how):
    (tmp_path / "a.txt").write_text("a\nb\nc\n")
    with pytest.raises(mr.UserCodeError, match=r"a\.txt, lines 1 to 3"):
        mr.run(getattr(mr.text(tmp_path), how)(), lambda rows: 1 / 0, workers=1)


def test_what_has_no_schema_is_refused(tmp_path):
    for source in (mr.items([1]), mr.jsonl("a"), mr.text("a").batches()):
        with pytest.raises(mr.UsageError, match="no schema"):
            source.arrow()
    write_parquet(tmp_path / "a.parquet", [{"n": 1}])
    write_parquet(tmp_path / "b.parquet", [{"n": "1"}])
    with pytest.raises(mr.Error, match=r"b\.parquet: the column 'n' is string, and int64"):
        mr.run(mr.parquet(tmp_path).arrow(), workers=2)


@pytest.mark.parametrize(
    ("kind", "value"),
    [(int, "1.5"), (int, "true"), (int, "9" * 20), (str, "1"), (Decimal, "1e-19"), (date, '"x"')],
)
def test_a_value_of_another_type_is_malformed(tmp_path, kind, value):
    (tmp_path / "a.jsonl").write_text(f'{{"v": null}}\n{{"v": {value}}}\n')
    with pytest.raises(mr.Error, match=r"line 2.*the field 'v'"):
        list(mr.jsonl(tmp_path, types={"v": kind}).arrow())
    assert rows_in(list(mr.jsonl(tmp_path, types={"v": kind}, skip_bad=1).arrow())) == [{"v": None}]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_datetime_in_text_loses_no_digits(tmp_path, kind):
    times = [f"2024-01-02T03:04:05.{digits}" for digits in ("000006000", "000006001")]
    lines = ["v", *times] if kind == "csv" else [json.dumps({"v": time}) for time in times]
    (path := tmp_path / "a").write_text("\n".join(lines))
    strict, lenient = (getattr(mr, kind)(path, types={"v": datetime}, skip_bad=n) for n in (0, 1))
    for source in strict, strict.arrow():
        with pytest.raises(mr.Error, match="no nanoseconds, so read it as a str"):
            list(source)
    expected = [{"v": datetime(2024, 1, 2, 3, 4, 5, 6)}]
    assert list(lenient) == rows_in(list(lenient.arrow())) == expected


def test_arrows_decimals_are_exact_up_to_their_limits(tmp_path):
    fitting = ["-" + "9" * 20 + "." + "9" * 18, "1e-18", "0e99", "1.5" + "0" * 50]
    others = ["1e20", "1e-9999999", "1." + "0" * 50 + "1", "NaN", "sNaN", "-Infinity"]
    write_jsonl(tmp_path / "a.jsonl", [{"v": cell} for cell in others + fitting])
    source = mr.jsonl(tmp_path, types={"v": Decimal}, skip_bad=len(others))
    assert rows_in(list(source.arrow())) == [{"v": Decimal(cell)} for cell in fitting]


def test_json_decimals_keep_every_digit(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"v": 0.12345678901234567891, "w": 0.5}\n')
    rows = list(mr.jsonl(tmp_path, types={"v": Decimal}))
    assert rows == [{"v": Decimal("0.12345678901234567891"), "w": 0.5}]


def test_nested_decimals_keep_every_digit_beside_a_folders_field(tmp_path):
    (tmp_path / "k=1").mkdir()
    (tmp_path / "k=1" / "a.jsonl").write_text('{"a": {"v": 100.123456789012345678}}\n')
    batches = list(mr.jsonl(tmp_path, types={"a.v": Decimal}).arrow())
    assert rows_in(batches) == [{"a.v": Decimal("100.123456789012345678"), "k": "1"}]


def test_a_reducers_table_stands_for_its_rows(tmp_path):
    def reducer(key, values):
        yield pyarrow.table({"n": list(values)})

    path = tmp_path / "out.csv"
    result = mr.run(mr.items([(0, 1), (0, 2)]), reducer=reducer, output=path, workers=1)
    assert list(result) == [{"n": 1}, {"n": 2}]
    assert path.read_text().split() == ["n", "1", "2"]
