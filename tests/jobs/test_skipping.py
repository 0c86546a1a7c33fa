"""`skip_errors`, `rejects`, and what a `UserCodeError` says of its record."""

import gzip
import json
import os
import random
import tarfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support import run_mr, tiny_buffers

import mapreduce as mr


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rejects(*fields):
    rows = map(json.loads, Path("r.jsonl").read_text().splitlines())
    return [tuple(row[field] for field in fields) for row in rows]


def fails_late(row):
    mr.counter("calls")
    yield row["n"] % 5, 1
    if row["n"] % 7 == 0:
        raise ValueError(row.pop("n"))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", ["map", "shuffle", "count"])
def test_failed_calls_leave_nothing_and_rejects_are_in_input_order(kind, workers):
    draw, kept, expected = random.Random(workers), [], []
    for name, write in [("a.jsonl", open), ("b.jsonl.gz", gzip.open)]:
        with write(name, "wt") as file:
            for line in range(1, 300):
                n = draw.randrange(1000)
                print("{oops" if n % 11 == 0 else json.dumps({"n": n}), file=file)
                if n % 11 and n % 7:
                    kept.append((n % 5, 1))
                else:
                    expected.append((name, line, {"n": n} if n % 11 else "{oops"))
    errors = sum(record != "{oops" for *_, record in expected)
    sources = [mr.jsonl(name, skip_bad=99) for name in ("a.jsonl", "b.jsonl.gz")]

    def run(limit):
        settings = {"workers": workers, "skip_errors": limit, "rejects": "r.jsonl"}
        if kind == "count":
            return mr.count(sources, lambda row: (key for key, _ in fails_late(row)), **settings)
        return mr.run(sources, fails_late, combiner=sum if kind == "shuffle" else None, **settings)

    with tiny_buffers():
        with pytest.raises(mr.UserCodeError, match=f"than the {errors - 1} that") as caught:
            run(errors - 1)
        assert (caught.value.path, caught.value.line, caught.value.record) in expected
        assert not Path("r.jsonl").exists()
        result = run(errors)
    if kind == "map":
        assert list(result) == kept
    else:
        assert dict(result) == Counter(key for key, _ in kept)
    assert result.counters == {"calls": len(kept)}
    assert result.stats["skipped_errors"] == errors
    assert result.stats["skipped_records"] == len(expected) - errors
    assert rejects("path", "line", "record") == expected


def test_an_object_that_changes_between_yields_is_kept_as_it_was():
    def mapper(row):
        for row["copy"] in range(2):
            yield row

    result = mr.run(mr.items([{}]), mapper, skip_errors=1, workers=0, rejects="r.jsonl")
    assert list(result) == [{"copy": 0}, {"copy": 1}]
    assert Path("r.jsonl").read_bytes() == b""


def test_a_batch_is_skipped_whole():
    pyarrow.parquet.write_table(pyarrow.table({"n": [1, 2, 0, 4]}), "a.parquet")
    source, settings = mr.parquet("a.parquet"), {"skip_errors": 1, "rejects": "r.jsonl"}
    result = mr.run(source.batches(2), lambda rows: (4 // r["n"] for r in rows), **settings)
    assert list(result) == [4, 2]
    assert rejects("path", "line", "record") == [("a.parquet", 3, [{"n": 0}, {"n": 4}])]

    def arrays(batch):
        yield batch["n"], batch["n"]
        raise KeyError("late")

    assert not list(mr.run(source.arrow(), arrays, combiner=sum, workers=0, **settings))
    assert rejects("error", "record") == [("KeyError: 'late'", [{"n": n} for n in (1, 2, 0, 4)])]


def test_a_retried_task_counts_once():
    def mapper(number):
        if number == 2 and not os.path.exists("died"):
            Path("died").touch()
            os._exit(1)
        return [1 / number]

    result = mr.run(mr.items([0, 1, 2] * 50), mapper, skip_errors=50, rejects="r.jsonl", workers=1)
    assert (result.stats["retries"], result.stats["skipped_errors"]) == (1, 50)
    assert rejects("line") == [(line,) for line in range(1, 150, 3)]


@pytest.mark.parametrize("error", [MemoryError, SystemExit, KeyboardInterrupt, mr.Error])
def test_some_errors_are_never_skipped(error):
    def mapper(_):
        raise error

    with pytest.raises((mr.Error, KeyboardInterrupt)) as caught:
        mr.run(mr.items([1]), mapper, skip_errors=5, workers=0)
    assert "skip-errors" not in str(caught.value)


def test_skipping_is_not_advised_for_an_output_that_the_job_cannot_take():
    with pytest.raises(mr.Error) as caught:
        mr.run(mr.items([1, 2]), lambda _: [(1, None)], combiner=sum, workers=0)
    assert "skip-errors" not in str(caught.value)


def test_jobs_with_no_python_mapper_refuse_the_setting():
    with pytest.raises(mr.UsageError, match="has none"):
        mr.wordcount(mr.items(["a"]), skip_errors=1)
    with pytest.raises(mr.UsageError, match="has none"):
        mr.run(mr.items([(1, 1)]), combiner=sum, skip_errors=1)


@pytest.mark.parametrize("workers", [0, 1])
def test_the_error_has_the_record_or_the_key(workers):
    @dataclass
    class Point:
        x: int

    def fail(*_):
        raise ValueError

    Path("a.txt").write_text(f"1\n{'x' * 5000}\n")
    with pytest.raises(mr.UserCodeError, match="--skip-errors N") as caught:
        mr.run("a.txt", lambda line: [int(line)], workers=workers)
    error = caught.value
    assert (error.path, error.line, error.record, error.key) == ("a.txt", 2, "x" * 5000, None)
    with pytest.raises(mr.UserCodeError) as caught:
        mr.run(mr.items([Point(3)]), fail, workers=workers)
    assert caught.value.record == Point(3)
    with pytest.raises(mr.UserCodeError) as caught:
        mr.run(mr.items([(("k", 1), 2)]), reducer=fail, workers=workers)
    assert (caught.value.key, caught.value.record) == (("k", 1), None)


def test_a_record_that_cannot_be_pickled_does_not_hide_the_error():
    def mapper(row):
        row["rest"] = (n for n in range(3))
        raise ValueError("mine")

    with pytest.raises(mr.UserCodeError, match="ValueError: mine") as caught:
        mr.run(mr.items([{}]), mapper, workers=1)
    assert caught.value.record.startswith("{'rest': <generator")


def test_the_command_line_writes_rows_of_an_archive_compressed():
    Path("a.csv").write_text('n,m\n1,1\n"two\nlines",2,3\n0,1\n')
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add("a.csv")
    Path("job.py").write_text("def mapper(row):\n    yield 1 // int(row['n'])\n")
    job = ("run", "job.py", "a.tar.gz", "--input-format=csv", "--skip-bad=1", "--skip-errors=1")
    done = run_mr(*job, "--rejects", "r.jsonl.gz")
    assert (done.returncode, done.stdout) == (0, b"1\n")
    assert b"line 5: ZeroDivisionError" in done.stderr
    Path("r.jsonl").write_bytes(gzip.decompress(Path("r.jsonl.gz").read_bytes()))
    assert rejects("line", "record") == [(3, '"two\nlines",2,3'), (5, {"n": "0", "m": "1"})]
    assert b"also an input" in run_mr(*job, "--rejects", "a.tar.gz").stderr
