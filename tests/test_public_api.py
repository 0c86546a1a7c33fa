"""What `import mapreduce` offers: its examples run, and its types reach the user's code."""

import doctest
import inspect
import os
import re

import pytest
from support import ROOT, run_python

import mapreduce as mr

PUBLIC = {name: getattr(mr, name) for name in mr.__all__}
DOCUMENTED = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)} | {
    "Result.save": mr.Result.save,
    "Source.batches": mr.Source.batches,
    "Source.arrow": mr.Source.arrow,
    "Result.close": mr.Result.close,
    **{name: PUBLIC[name] for name in ("Result", "Settings", "Stats", "Vertex")},
}
DOCTESTS = [
    test
    for name, value in PUBLIC.items()
    for test in doctest.DocTestFinder().find(value, name, globs={"__name__": "__main__"})
    if test.examples
]

TYPED = """\
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, assert_type

import mapreduce as mr

def lengths(line: str) -> Iterator[tuple[str, int]]:
    yield line, len(line)

def halves(number: int) -> Iterator[tuple[int, float]]:
    yield number, number / 2

def total(key: str, values: Iterable[int]) -> Iterator[bytes]:
    yield bytes(sum(values))

numbers = mr.items([1, 2])
assert_type(mr.run(numbers), mr.Result[int])
assert_type(mr.run(numbers, lambda n: [n / 2]), mr.Result[float])
assert_type(mr.run([numbers, numbers], halves, combiner=max), mr.Result[tuple[int, Any]])
assert_type(mr.run("a.txt", lambda line: line.split(), workers=1), mr.Result[str])
assert_type(mr.run(Path("a.txt"), lengths, combiner=sum), mr.Result[tuple[str, Any]])
assert_type(mr.run(["a.txt"], lengths, total, sort_values=True), mr.Result[bytes])
assert_type(mr.run(mr.jsonl("a.jsonl"), lengths, total, combiner=sum), mr.Result[bytes])
assert_type(mr.run([("a.txt", lengths), (numbers, halves)], reducer=total), mr.Result[bytes])
assert_type(mr.run(mr.wordcount("a.txt"), combiner=sum), mr.Result[tuple[str, Any]])
assert_type(list(mr.run(mr.run(numbers, halves), lambda pair: [pair[1]])), list[float])
mr.run(numbers, lambda n: [(n, n)], lambda key, values: [(key, sum(values))])
mr.run("a.txt", lambda line: [(line, 1)], lambda key, values: [key], combiner=mr.unchecked(max))
assert_type(mr.count("a.txt", str.split, top=1), mr.Result[tuple[str, int]])
assert_type(mr.count("a.txt", len), mr.Result[tuple[int, int]])
assert_type(mr.count(numbers, lambda n: n / 2), mr.Result[tuple[float, int]])
assert_type(mr.run(numbers.batches(), lambda some: [some[0]]), mr.Result[int])
assert_type(dict(mr.wordcount("a.txt")), dict[str, int])
assert_type(mr.supersteps(numbers, print), mr.Result[tuple[Any, Any]])
assert_type(mr.run(numbers).stats["seconds"], float)

mr.run("a.txt", workers="two")  # refused
mr.count("a.txt", str.split, order="size")  # refused
mr.rnu("a.txt")  # refused
mr.run(numbers, lengths)  # refused
mr.run("a.txt", halves)  # refused
mr.run(numbers, halves, total)  # refused
mr.run(numbers).stats["second"]  # refused
for line in mr.text("a.txt"):
    line + 1  # refused
"""


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_example_runs_in_an_empty_folder(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed, report


@pytest.mark.parametrize("name", DOCUMENTED)
def test_has_an_example(name):
    assert name in {test.name for test in DOCTESTS}


def test_stats_have_the_declared_keys():
    counted = mr.count(mr.items("aba"), str.upper, top=1)
    stepped = mr.supersteps(mr.items([(1, 0, [])]), lambda vertex, _: vertex.halt())
    assert counted.stats.keys() & stepped.stats.keys() == mr.Stats.__required_keys__
    assert counted.stats.keys() ^ stepped.stats.keys() == mr.Stats.__optional_keys__


def test_errors_tell_a_wrong_call_from_a_failing_function():
    with pytest.raises(mr.UsageError, match="workers"):
        mr.run(mr.items([0]), workers=-1)
    with pytest.raises(mr.UserCodeError, match="ZeroDivisionError"):
        mr.run(mr.items([0]), lambda n: [1 / n], workers=1)


def test_users_jobs_type_check(tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    # As an installed package, whose own insides are not the user's to check.
    options = ["--strict", "--config-file=", "--follow-imports=silent", "--cache-dir=/dev/null"]
    examples = sorted((ROOT / "examples").glob("*.py"))
    environment = os.environ | {"MYPYPATH": str(ROOT)}
    done = run_python("-m", "mypy", *options, *examples, "typed.py", cwd=tmp_path, env=environment)
    said = done.stdout.decode()
    refused = {
        f"typed.py:{number}"
        for number, line in enumerate(TYPED.splitlines(), 1)
        if line.endswith("# refused")
    }
    assert set(re.findall(r"^(.*?): error", said, re.MULTILINE)) == refused, said
