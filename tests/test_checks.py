"""The long checks and the benchmarks' probes still run, and can fail."""

import sys
from random import Random

import pytest
from support import ROOT, run_python

from benchmarks import serial
from checks import fuzz_targets, watching, workloads


@pytest.mark.parametrize("target", fuzz_targets.TARGETS)
def test_the_first_cases_of_each_fuzz_target(tmp_path, target):
    for seed in range(40):
        fuzz_targets.TARGETS[target](Random(seed), tmp_path)


@pytest.mark.parametrize(
    ("arguments", "report"),
    [
        (["soak", "--jobs=2"], b"1 exact when resumed"),
        (["large", "big-count", "--scale=0.001"], b"1 exact rows"),
        (["large", "rows", "--scale=0.001"], b"413 exact rows"),
    ],
)
def test_a_small_run(arguments, report):
    done = run_python("-m", "checks", *arguments, cwd=ROOT)
    assert done.returncode == 0 and report in done.stdout, (done.stdout, done.stderr)


@pytest.mark.parametrize(
    ("program", "complaint"),
    [
        ("open('out', 'w').write('a\\t2\\n')", "the output is wrong"),
        ("os.link('counts', 'out'); os.mkdir('.mapreduce-left')", "left files"),
        ("os.link('counts', 'out'); held = b'x' * (50 << 20); time.sleep(1)", "is over 32M"),
        ("os.link('counts', 'out'); exit(3)", "status 3"),
    ],
)
def test_a_broken_promise_is_noticed(tmp_path, program, complaint):
    command = [sys.executable, "-c", f"import os, time; {program}"]
    with pytest.raises(watching.Failure, match=complaint):
        workloads.one_word(tmp_path, 1)._replace(command=command).run("32M")


def test_the_planning_benchmark_gets_its_many_tasks():
    done = run_python("-m", "benchmarks.planning", "--tasks=50", "--partitions=5", cwd=ROOT)
    assert done.stdout.startswith(b"50 map tasks and 5 partitions"), done.stderr


@pytest.mark.parametrize("job", ["words", "sort"])
def test_the_serial_benchmark_sees_the_tasks(tmp_path, monkeypatch, job):
    monkeypatch.chdir(ROOT)
    (tmp_path / "text").write_bytes((b"a" * 99 + b"\n") * 1000)
    _, without_a_task, _ = serial._measure(job, [tmp_path / "text"], tmp_path)
    assert 0 < without_a_task < 1
