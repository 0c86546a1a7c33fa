"""`mr run JOB.py`: the names that it takes from the file, and the slips that it refuses."""

from textwrap import dedent

import pytest
from support import run_mr


@pytest.fixture
def job(tmp_path):
    """Run a job file that lies in another folder. Return its stdout, or its stderr if it fails."""

    def job(code, *options, data="b 2\na 3\nb 1\n", status=0, **modules):
        (tmp_path / "jobs").mkdir(exist_ok=True)
        for name, text in (modules | {"job": code}).items():
            (tmp_path / "jobs" / f"{name}.py").write_text(dedent(text))
        (tmp_path / "in").write_text(data)
        done = run_mr("run", "jobs/job.py", "in", "-j1", *options, cwd=tmp_path)
        assert done.returncode == status, done.stderr.decode()
        return (done.stderr if status else done.stdout).decode()

    return job


def test_all_the_names_and_a_module_beside_the_file(job):
    code = """
        from __future__ import annotations
        import dataclasses
        from functools import reduce
        from parsing import mapper

        print("kept out of the output")

        @dataclasses.dataclass
        class Row:
            key: str
            values: list[int]

        def setup():
            global scale
            scale = 10

        def reducer(key, values):
            print("this too")
            yield Row(key, [scale * value for value in values])

        sort_values = True

        if __name__ == "__main__":
            raise SystemExit
    """
    parsing = "def mapper(line): yield line[0], int(line[2])"
    assert job(code, "--format=jsonl", parsing=parsing) == (
        '{"key": "a", "values": [30]}\n{"key": "b", "values": [10, 20]}\n'
    )


def test_the_reader_gets_the_reading_options_unless_a_format_is_named(job):
    code = "import mapreduce as mr\nreader = mr.jsonl\nmapper = lambda record: [repr(record)]"
    data = '{"a": 1}\n{\n'
    assert job(code, "--field=a", "--skip-bad=1", data=data) == "1\n"
    assert job(code, "--input-format=text", data=data) == "'{\"a\": 1}'\n'{'\n"


def test_a_reader_may_yield_the_records_itself(job):
    code = """
        def reader(paths):
            for path in paths:
                yield from ((word, 1) for word in open(path).read().split())
        combiner = sum
    """
    assert job(code, data="b a b") == "a\t1\nb\t2\n"


@pytest.mark.parametrize(
    ("code", "status", "expected"),
    [
        ("def map(line): pass", 2, "defines map; name it mapper"),
        ("mapper = print\ndef reduce(key, values): pass", 2, "defines reduce; name it reducer"),
        ("mapper = print\ncombine = sum", 2, "defines combine; name it combiner"),
        ("mapper = print\nfrom parsing import reduce", 2, "defines reduce; name it reducer"),
        ("", 2, "defines no mapper, reducer or combiner"),
        ("mapper = 1", 2, "mapper must be a function"),
        ("mapper = print\nreader = 'jsonl'", 2, "reader must be a function"),
        ("def mapper(line)", 1, "SyntaxError"),
        ("import sys; sys.exit()", 1, "SystemExit"),
        ("def mapper(line):\n    yield 1 / 0", 1, 'job.py", line 2, in mapper\n    yield 1 / 0'),
    ],
)
def test_slips(job, code, status, expected):
    message = job(code, status=status, parsing="def reduce(key, values): pass")
    assert expected in message
    assert "mapreduce/" not in message


def test_the_job_file_must_exist_and_is_never_overwritten(job, tmp_path):
    assert "also an input" in job("mapper = print", "-o", "jobs/job.py", status=2)
    done = run_mr("run", "missing.py", "in", cwd=tmp_path)
    assert done.returncode == 1
    assert b"missing.py: no such file" in done.stderr
