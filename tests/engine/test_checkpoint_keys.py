"""What a checkpoint reuses from one process to the next, and what it must not."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import MR, run_mr, run_python

import mapreduce as mr


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("in.txt").write_text("a b\na\n")


# Each job has one thing that N decides, in the script, a module, a library or the environment.
CHANGES = """
import dataclasses, decimal, enum, importlib, json, os, re, sys
from array import array
import helper, mapreduce as mr

class Colour(enum.Enum):
    RED = N

@dataclasses.dataclass(frozen=True)
class Point:
    x: int = N

def closure(value):
    return lambda _: [value]

def inner(_):
    import unimported
    yield unimported.VALUE

def set_up():
    global prepared
    prepared = N

GLOBAL, ARRAY, PATTERN, prepared = {"k": [N]}, array("i", [N]), re.compile("a{N}"), 0
SET = {"x", "y", "z", frozenset("pqr"), N}
JOBS = {
    "constant": lambda _: [N],
    "default": lambda _, value=N: [value],
    "closure": closure(N),
    "global": lambda _: GLOBAL["k"],
    "helper": lambda _: [helper.VALUE],
    "inner import": inner,
    "library": lambda _: [importlib.import_module("library").VALUE],
    "enum": lambda _: [Colour.RED.value],
    "class": lambda _: [Point().x],
    "set": lambda line: [1 in SET, line in {"a", "b", "c"}],
    "array": lambda _: ARRAY,
    "regex": lambda line: [bool(PATTERN.match(line))],
    "variable": lambda _: [os.environ["CHOICE"]],
    "variable of a library": lambda _: [os.path.expanduser("~")],
    "argument": lambda _: sys.argv[1:],
    "setup": lambda _: [prepared],
    "seed": lambda _: [mr.random()],
    "decimal": lambda _: [str(decimal.Decimal(1) / 3)],
}
found = {}
for name, mapper in JOBS.items():
    settings = {"setup": {"setup": set_up}, "seed": {"seed": N}}.get(name, {})
    with decimal.localcontext(prec=N if name == "decimal" else 9):
        result = mr.run("in.txt", mapper, checkpoint="ck", workers=1, **settings)
    found[name] = list(result), result.stats["reused_tasks"]
print(json.dumps(found))
"""


def printed_by(*arguments, **variables):
    done = run_python(*arguments, env=os.environ | variables)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def test_all_that_a_mapper_reaches_decides_reuse_and_nothing_else():
    def write(n):
        Path("script.py").write_text(re.sub(r"\bN\b", n, CHANGES))
        for module in "helper", "unimported", "site-packages/library":
            Path(f"{module}.py").write_text(f"VALUE = {n}")

    def run(n, unread):
        read = {"CHOICE": n, "HOME": os.path.abspath(n), "PYTHONPATH": "site-packages"}
        return printed_by("script.py", n, PYTHONHASHSEED=unread, JOB_ID=unread, **read)

    os.mkdir("site-packages")
    write("1")
    first, again = run("1", unread="1"), run("1", unread="2")
    write("2")
    changed = run("2", unread="1")
    assert [name for name in first if not again[name][1] or again[name][0] != first[name][0]] == []
    assert [name for name in first if changed[name][1] or changed[name][0] == first[name][0]] == []


def test_finished_jobs_of_a_script_return_their_classes_and_the_folder_does_not_grow():
    script = """
import dataclasses, json, mapreduce as mr
def reducer(key, values):
    BODY
@dataclasses.dataclass
class Word:
    text: str
words = mr.run("in.txt", lambda line: map(Word, line.split()), checkpoint="ck", workers=1)
assert list(words) == [Word(text) for text in "aba"]
sums = mr.run(words, lambda word: [(word.text, 1)], reducer, checkpoint="ck", workers=1)
print(json.dumps([list(sums), words.stats["map_tasks"] + sums.stats["map_tasks"]]))
"""
    sizes = set()
    for n in 1, 2, 3:
        body = "\n" * n + f"    yield {n} * sum(values)"
        Path("script.py").write_text(script.replace("BODY", body))
        sums, mapped = printed_by("script.py")
        assert (sums, bool(mapped)) == ([2 * n, n], n == 1)
        sizes.add(len(list(Path("ck").rglob("*"))))
    assert len(sizes) == 1
    assert os.stat("ck").st_mode & 0o777 == 0o700


def command(*arguments, stdin=b""):
    """Return the output and the stats."""
    done = run_mr(*arguments, "--checkpoint", "ck", "--stats", "stats.json", stdin=stdin)
    assert done.returncode == 0, done.stderr.decode()
    stats = json.loads(Path("stats.json").read_text())
    assert (b"from the checkpoint" in done.stderr) == bool(stats["reused_tasks"])
    return done.stdout, stats


def test_a_word_count_maps_again_only_for_other_words():
    def count(*options):
        out, stats = command(
            "wordcount", "in.txt", "--pattern", r"\w", "--stopwords", "stop", *options
        )
        return out, bool(stats["map_tasks"])

    Path("stop").write_text("c\n")
    assert count() == (b"a\t2\nb\t1\n", True)
    assert count("--top", 1) == (b"a\t2\n", False)
    Path("stop").write_text("a\n")
    assert count("--top", 1) == (b"b\t1\n", True)


def test_a_pipe_is_never_reused():
    for word in b"a", b"b":
        assert command("wordcount", "-", stdin=word)[0] == word + b"\t1\n"


def test_a_commands_lines_are_reused_for_any_output_until_its_script_changes():
    def stream(*options):
        out, stats = command("stream", "in.txt", "--mapper", "sh map.sh", *options)
        return out, stats["reused_tasks"]

    Path("in.txt").write_bytes(b"caf\xe9\nb\n")
    Path("map.sh").write_text("cat")
    assert stream("-o", "out.tsv") == (b"", 0)
    assert stream("--format", "jsonl") == (b'"caf\\udce9"\n"b"\n', 1)
    assert stream() == (b"caf\xe9\nb\n", 1)
    Path("map.sh").write_text("tail -n 1")
    assert stream() == (b"b\n", 0)


def test_reused_tasks_bring_their_rejects_and_counters_and_face_todays_limits():
    def invert(record):
        mr.counter("calls")
        yield 1 / record

    def run(skip_bad, skip_errors, **settings):
        source = mr.jsonl("in.jsonl", skip_bad=skip_bad)
        return mr.run(
            source, invert, skip_errors=skip_errors, checkpoint="ck", workers=0, **settings
        )

    Path("in.jsonl").write_text("1\nx\n0\ny\n0\n2\n")
    with pytest.raises(mr.UserCodeError):
        run(2, 1)
    assert list(run(2, 2)) == [1, 0.5]
    result = run(3, 3, rejects="rejects.jsonl")
    assert (result.stats["map_tasks"], result.counters["calls"]) == (0, 2)
    assert (result.stats["skipped_records"], result.stats["skipped_errors"]) == (2, 2)
    assert list(mr.jsonl("rejects.jsonl", field="line")) == [2, 3, 4, 5]
    for limits in (1, 2), (2, 1):
        with pytest.raises(mr.Error):
            run(*limits)


def test_the_report_of_a_job_that_was_reused_whole_and_encoded_again():
    for output in "out.tsv", "out.jsonl":
        result = mr.wordcount("in.txt", output=output, checkpoint="ck", report="report.html")
    assert (result.stats["map_tasks"], result.stats["input_bytes"]) == (0, 6)
    page = Path("report.html").read_text()
    assert all(text in page for text in ("tasks reused", ">earlier<", ">encode<"))


def test_two_jobs_at_once():
    arguments = [*MR, "wordcount", "in.txt", "--checkpoint", "ck"]
    jobs = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(2)]
    assert [job.communicate()[0] for job in jobs] == [b"a\t2\nb\t1\n"] * 2
    assert command("wordcount", "in.txt")[0] == b"a\t2\nb\t1\n"


def test_a_killed_driver_goes_on_from_its_last_save():
    Path("in.txt").write_text("".join(f"{n}\n" for n in range(20)))
    Path("script.py").write_text("""
import json, os, time, mapreduce as mr
from support import tiny_buffers
def mapper(line):
    with open("calls", "a") as calls:
        print(line, file=calls)
    if line == "15" and os.path.exists("pid"):
        os.kill(int(open("pid").read()), 9)
        time.sleep(60)
    yield int(line)
if not os.path.exists("ck"):
    open("pid", "w").write(str(os.getpid()))
with tiny_buffers(saving=(0, 0)):
    print(list(mr.run("in.txt", mapper, checkpoint="ck", workers=1)))
""")
    path = {"PYTHONPATH": os.path.dirname(sys.modules["support"].__file__)}
    assert run_python("script.py", env=os.environ | path).returncode == -signal.SIGKILL
    os.remove("pid")
    os.remove("calls")
    assert printed_by("script.py", **path) == list(range(20))
    assert sorted(map(int, Path("calls").read_text().split())) == list(range(15, 20))
