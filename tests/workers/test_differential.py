"""Every program gives what plain sequential Python gives, or is refused by the value's name."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from servers import Dask, clean_environment, notebook
from support import run_mr, run_python

PROGRAMS = Path(__file__).with_name("programs")
CASES = (PROGRAMS / "cases.py").read_text()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with closing(Dask(tmp_path_factory.mktemp("dask"), clean_environment())) as servers:
        servers.add_worker(threads=1).said(re.compile("(Registered) to"))
        yield servers


@pytest.fixture(params=["locally", "on Dask"])
def options(request):
    if request.param == "locally":
        return "workers=1"
    return f"cluster={request.getfixturevalue('dask').address!r}"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PROGRAMS, tmp_path / "programs")


def test_a_script(folder, options):
    (folder / "script.py").write_text(f"{CASES}\nprint(differences({options}))")
    done = run_python("script.py", cwd=folder)
    assert done.stdout.decode() == "{}\n", done.stderr.decode()


def test_an_imported_module(folder, options):
    done = run_python("-c", f"import cases; print(cases.differences({options}))", cwd=folder)
    assert done.stdout.decode() == "{}\n", done.stderr.decode()


def test_a_notebook(folder, options):
    with notebook(folder) as cell:
        assert cell(CASES) is None
        assert cell(f"differences({options})")["data"]["text/plain"] == "{}"


def test_a_job_file(folder, options):
    mapper = "def mapper(line): yield repr([case(int(line)) for case in SAME])"
    (folder / "job.py").write_text(f"{CASES}\n{mapper}")
    (folder / "in").write_text("0\n1\n2\n3\n")
    name, value = options.split("=")
    # The value made at import differs from run to run.
    (folder / "settings.py").write_text((PROGRAMS / "settings.py").read_text() + "RUN = 1\n")
    sequential, parallel = (
        run_mr("run", "job.py", "in", *where, cwd=folder)
        for where in (["--workers=0"], [f"--{name}", value.strip("'")])
    )
    assert (parallel.returncode, parallel.stderr.decode()) == (0, "")
    assert parallel.stdout.count(b"\n") == 4
    assert parallel.stdout == sequential.stdout
