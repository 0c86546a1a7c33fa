"""A job that nobody watches: its log, its summary, and its stats when it fails."""

import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest
from support import MR, run_mr

import mapreduce as mr
from mapreduce.engine.summary import summary

FAILING = """
import mapreduce as mr
def mapper(line):
    mr.counter("lines")
    yield line, 1
def reducer(key, values):
    yield 1 / 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("a b\nb\n")
    (tmp_path / "job.py").write_text(FAILING)
    return tmp_path


def phases(log):
    return re.findall(r"^mr: \[\d:\d\d:\d\d\] (.*): started", log, re.M)


def test_a_log_gets_each_phase_and_then_the_summary():
    done = run_mr("wordcount", "a.txt", "--order=key", "--progress")
    log = done.stderr.decode()
    assert done.stdout == b"a\t1\nb\t2\n"
    assert phases(log) == ["map", "reduce", "write"]
    assert log.splitlines()[3].startswith("6B in, 2 records out")
    assert log.count("\n") == 4 and log.replace("\n", "").isprintable()


def test_quick_supersteps_share_a_line(capsys):
    threads = threading.active_count()
    mr.supersteps(mr.items([(1, 0, [])]), lambda *_: None, max_steps=300, workers=0, progress=True)
    assert phases(capsys.readouterr().err) == ["map", "load", "superstep 0", "reduce"]
    assert threading.active_count() == threads


def test_lines_come_while_a_mapper_is_stuck(monkeypatch):
    seen = threading.Event()
    monkeypatch.setattr("mapreduce.engine.progress._LINE_SECONDS", 0.01)
    monkeypatch.setattr(
        "mapreduce.engine.progress._log", lambda line: "map: running" in line and seen.set()
    )
    assert list(mr.run(mr.items([1]), lambda _: [seen.wait(60)], workers=0, progress=True)) == [
        True
    ]


def test_a_log_that_cannot_be_written_does_not_fail_the_job(monkeypatch):
    with open(os.devnull) as unwritable:
        monkeypatch.setattr(sys, "stderr", unwritable)
        assert list(mr.run(mr.items([1]), workers=0, progress=True)) == [1]


def test_the_summary_has_few_counters_as_text(capsys):
    def mapper(number):
        mr.counter("\x1b[2J\r\n" + "x" * 500, 1000)
        mr.counter(f"n{number:02}")
        yield number

    stats = mr.run(mr.items(range(30)), mapper, workers=0, progress=True).stats
    lines = capsys.readouterr().err.splitlines()[2:]
    assert lines[:2] == [r"  \x1b[2J\r\n" + "x" * 54 + "...: 30,000", "  n00: 1"]
    assert lines[10:] == ["  ... and 21 more in the stats"]
    noted = summary(stats | {"skipped_records": 1, "skipped_errors": 2, "reused_tasks": 3000})
    assert noted.splitlines()[1] == (
        "1 malformed record skipped, 2 records skipped where the mapper raised, 3,000 tasks reused"
    )


def test_a_failed_job_writes_what_it_did_and_why_it_failed(folder):
    done = run_mr("run", "job.py", "a.txt", "-o", "out", "--stats", "s.json")
    stats = json.loads((folder / "s.json").read_text())
    assert done.returncode == 1 and done.stderr.decode() == f"mr: {stats['error']}\n"
    assert stats["failed"] is True and "ZeroDivisionError" in stats["error"]
    assert (stats["input_bytes"], stats["counters"], stats["output_records"]) == (
        6,
        {"lines": 2},
        0,
    )
    assert sorted(set(os.listdir()) - {"__pycache__"}) == ["a.txt", "job.py", "s.json"]


def test_unwritable_stats_do_not_hide_the_error():
    done = run_mr("run", "job.py", "a.txt", "-j0", "--stats", "/dev/full")
    assert done.returncode == 1
    assert b"stats were not written" in done.stderr and b"ZeroDivisionError" in done.stderr


def test_a_missing_input_replaces_earlier_stats_and_no_other_file(folder):
    run_mr("wordcount", "a.txt", "--stats", "s.json")
    assert "failed" not in json.loads((folder / "s.json").read_text())
    for name in ("s.json", "a.txt"):
        assert run_mr("wordcount", "a.txt", "gone.txt", "--stats", name).returncode == 1
    assert "gone.txt" in json.loads((folder / "s.json").read_text())["error"]
    assert (folder / "a.txt").read_text() == "a b\nb\n"


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", -signal.SIGTERM)])
def test_an_interrupted_job_writes_its_stats(name, status, folder):
    command = [*MR, "stream", "a.txt", "--mapper", "sleep 100", "--progress", "--stats", "s.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as job:
        assert b"map: started" in job.stderr.readline()
        job.send_signal(signal.Signals[name])
        assert job.wait(60) == status
    assert json.loads((folder / "s.json").read_text())["error"] == f"interrupted by {name}"
