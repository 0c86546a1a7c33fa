"""An earlier output is replaced whole, and nothing else ever is."""

import itertools
import os
from pathlib import Path

import pytest
from faults import script
from support import run_python

import mapreduce as mr
from checks import watching

OLD = dict.fromkeys(["_SUCCESS", "part-00000", "part-00001.gz", "a=1/b=/part-00000.csv"], b"old")
NEW = {"_SUCCESS": b"", "part-00000": b"new\n"}


@pytest.fixture(autouse=True)
def earlier_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(OLD)


@pytest.fixture(params=["path", "url"])
def out(request, tmp_path):
    return "out/" if request.param == "path" else f"file://{tmp_path}/out/"


def fill(files):
    for name, data in files.items():
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(data)


def held():
    files = filter(Path.is_file, Path("out").rglob("*"))
    return {str(file.relative_to("out")): file.read_bytes() for file in files}


def replace(out, mapper=None):
    mr.run(mr.items(["new"]), mapper, output=out, overwrite=True, workers=0).close()


def test_an_earlier_output_is_replaced_only_on_request(out, tmp_path):
    os.chmod("out", 0o710)
    with pytest.raises(mr.Error, match="--overwrite"):
        mr.run(mr.items(["new"]), output=out, workers=0)
    with pytest.raises(mr.Error, match="ZeroDivisionError"):
        replace(out, lambda _: 1 / 0)
    assert held() == OLD
    replace(out)
    assert held() == NEW and sorted(os.listdir("out")) == sorted(NEW)
    assert os.stat("out").st_mode & 0o777 == 0o710 and os.listdir() == ["out"]


def test_partitions_replace_partitions(out):
    for values in ("xy", "yz"):
        rows = mr.items([{"a": value, "b": values} for value in values])
        mr.run(rows, output=out, format="csv", partition_by="a", overwrite=True, workers=0)
    assert held() == {"_SUCCESS": b""} | {
        f"a={a}/part-00000.csv": held()["a=z/part-00000.csv"] for a in "yz"
    }
    assert held()["a=z/part-00000.csv"].split() == [b"b", b"yz"]
    assert sorted(os.listdir("out")) == ["_SUCCESS", "a=y", "a=z"]


def test_the_current_folder_stays_the_same_folder(monkeypatch):
    monkeypatch.chdir("out")
    replace(".")
    assert sorted(os.listdir()) == sorted(NEW)


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("name", [".git/x", "a=1/notes", "part-00000.bak", "part-00009/x"])
def test_anything_else_is_left_alone(out, name, is_late):
    if not is_late:
        fill({name: b"mine"})
    with pytest.raises(mr.Error, match="no part of an output"):
        replace(out, lambda _: fill({name: b"mine"}) if is_late else 1 / 0)
    assert held() == OLD | {name: b"mine"}


@pytest.mark.parametrize("source", ["out/part-00000", "link"])
def test_an_input_in_the_folder_is_refused(out, source):
    os.symlink("out/part-00000", "link")
    with pytest.raises(mr.UsageError, match="would be replaced"):
        mr.run(source, output=out, overwrite=True)
    assert held() == OLD


def test_the_next_job_undoes_a_commit_that_was_killed(tmp_path):
    _, *arguments = script("""
        def rename(*paths, rename=os.rename, left=[int(sys.argv[1])]):
            rename(*paths)
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)
        os.rename = rename
        os.chdir("out")  # which rules out an exchange
        mr.run(mr.items(["new"]), output=".", overwrite=True, workers=0, scratch="../scratch")
    """)
    for renames in itertools.count(1):
        assert run_python(*arguments, str(renames), cwd=tmp_path).returncode == -9
        is_committed = os.path.exists("out/_SUCCESS")
        mr.run(mr.items([]), workers=0, scratch="scratch").close()
        assert held() == (NEW if is_committed else OLD) and not watching.leftovers(tmp_path)
        if is_committed:
            break
    assert renames == len(OLD) + len(NEW)
