"""Typed CSV, by row and by batch, against Python's `csv`, `int` and `float`."""

import csv
from datetime import date
from decimal import Decimal
from pathlib import Path
from random import Random

import pytest
from support import run_python, tiny_buffers

import mapreduce as mr

TYPES = {"n": int, "x": float, "day": date}
PARSERS = {"n": int, "x": float, "day": date.fromisoformat}
CELLS = {
    "t": ["", "a", "é😀", 'say "hi"', "a,b", "two\nlines", "long " * 9],
    "n": ["", "0", "-7", "+3", " 4", "1_000", "123456789", str(-(2**63))],
    "x": ["", "-0.0", ".5", "12.", "-12.3", "1e-320", "0.30000000000000004", "inf", "nan", "1e999"],
    "day": ["", "2024-02-29"],
}


def write_table(random, faults):
    with open("a.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator=random.choice(["\n", "\r\n"]))
        writer.writerow(CELLS)
        for _ in range(60):
            row = [random.choice(cells) for cells in CELLS.values()]
            writer.writerow(random.choice(faults) if random.random() < 0.05 else row)


def oracle():
    with open("a.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if any(row.values()) and None not in row.values() and "bad" not in row.values():
                yield row | {n: parse(row[n]) if row[n] else None for n, parse in PARSERS.items()}


def rows_of(source):
    return [row for batch in source.arrow() for row in batch.to_pylist()]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_typed_rows_and_batches_equal_the_oracle(seed):
    random = Random(seed)
    bad = [["a", "bad", "", ""], ["a", "", "bad", ""], ["a", "", "", "bad"], ["ragged", "1"]]
    write_table(random, [[], *bad[: seed % 5]])
    expected, source = list(oracle()), mr.csv("a.csv", types=TYPES, skip_bad=60)
    with tiny_buffers(window=1 << random.randrange(7, 15)):
        assert repr(list(source)) == repr(expected)
        assert repr(rows_of(source)) == repr(expected)


def test_a_field_or_columns_can_have_types():
    Path("a.csv").write_text("t,n,x\na,1,2.5\nb,,3\n")
    assert list(mr.csv("a.csv", field="n", types={"n": int})) == [1, None]
    source = mr.csv("a.csv", columns=["x", "t"], types={"x": float})
    assert list(source) == rows_of(source) == [{"x": 2.5, "t": "a"}, {"x": 3.0, "t": "b"}]


@pytest.mark.parametrize("read", [list, rows_of])
def test_a_bad_cell_is_placed_after_many_rows(read):
    Path("a.csv").write_text("t,n\n" + '"a\nb",1\n\n' * 2000 + "c,1.5\n")
    with pytest.raises(mr.Error, match="line 6002: the field 'n' must be of type int"):
        read(mr.csv("a.csv", types={"n": int}))


def test_an_integer_past_64_bits_fits_only_a_row():
    Path("a.csv").write_text(f"n\n1\n{2**63}\n")
    source = mr.csv("a.csv", types={"n": int})
    assert list(source) == [{"n": 1}, {"n": 2**63}]
    with pytest.raises(mr.Error, match=r"line 3: .* cannot hold"):
        rows_of(source)


def test_a_type_for_no_column_is_refused():
    Path("a.csv").write_text("t,n\na,1\n")
    with pytest.raises(mr.Error, match="no field 'm'"):
        list(mr.csv("a.csv", types={"m": int}))


def test_batches_have_the_first_files_order_of_columns():
    Path("a.csv").write_text("t,n\na,1\n")
    Path("b.csv").write_text("n,t\n2,b\n")
    batches = mr.csv(["a.csv", "b.csv"]).arrow()
    assert [batch.schema.names for batch in batches] == [["t", "n"]] * 2


def test_typed_batches_are_made_without_pandas():
    Path("a.csv").write_text("b,d,day,at\ntrue,1.5,2024-01-02,2024-01-02T03:04Z\n")
    script = """
import datetime, decimal, sys, mapreduce as mr
types = {"b": bool, "d": decimal.Decimal, "day": datetime.date, "at": datetime.datetime}
rows = mr.csv("a.csv", types=types).arrow()
((key, _),) = mr.count(rows, lambda batch: tuple(batch.columns), workers=0)
print(*key, "pandas" in sys.modules)
"""
    done = run_python("-c", script)
    expected = b"True 1.500000000000000000 2024-01-02 2024-01-02 03:04:00 False\n"
    assert done.stdout == expected, done.stderr


@pytest.mark.parametrize("cell", ["1e-19", "1e20", "NaN", "Infinity"])
def test_a_decimal_that_arrow_cannot_hold_is_placed(cell):
    Path("a.csv").write_text(f"t,d\na,1\nb,{cell}\n")
    with pytest.raises(mr.Error, match=r"line 3: .* cannot hold"):
        rows_of(mr.csv("a.csv", types={"d": Decimal}))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_lone_large_file_makes_few_tasks(tmp_path, ending):
    """Each task writes out all its keys, so many tasks would multiply the work."""
    rows = [f"k{number % 7},{number}" for number in range(5000)]
    path = tmp_path / "rows.csv"
    path.write_bytes(ending.join(["key,n", *rows[:99], "key,n", ",", *rows[99:]]).encode())
    with tiny_buffers(window=2048, piece=512, task=1 << 20):
        source = mr.csv(path, types={"n": int}).arrow()
        sums = mr.run(source, lambda rows: [(rows["key"], rows["n"])], combiner=sum, workers=2)
    assert dict(sums) == {f"k{key}": sum(range(key, 5000, 7)) for key in range(7)}
    assert (sums.stats["repeated_headers"], sums.stats["empty_rows"]) == (1, 1)
    assert 2 <= sums.stats["map_tasks"] <= 8
