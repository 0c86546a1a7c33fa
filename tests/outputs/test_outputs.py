"""Where output may go, and what happens to what was there."""

import os
import stat
from subprocess import PIPE

import pytest
from faults import PREVIOUS, obey_permissions
from support import MR, run_mr, tiny_buffers

import mapreduce as mr
from benchmarks.processes import started
from checks import watching

ANSWER = b"a\t2\nb\t1\n"


@pytest.fixture(autouse=True)
def in_a_folder_with_input(tmp_path, monkeypatch):
    (tmp_path / "in").write_text("a b a")
    monkeypatch.chdir(tmp_path)
    yield
    assert not watching.leftovers(tmp_path)


def never(_record):
    raise AssertionError("work has started")


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (tmp_path / "out").write_bytes(PREVIOUS * 10)
    os.chmod("out", mode)
    with open("out", "rb") as reader:
        mr.wordcount("in", output="out")
        assert reader.read() == PREVIOUS * 10
    assert ((tmp_path / "out").read_bytes(), mode_of("out")) == (ANSWER, mode)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner(tmp_path):
    (tmp_path / "out").touch()
    os.chown("out", 123, 456)
    mr.wordcount("in", output="out")
    assert (os.stat("out").st_uid, os.stat("out").st_gid) == (123, 456)


def test_new_output_follows_the_umask():
    before = os.umask(0o027)
    try:
        mr.wordcount("in", output="file")
        mr.wordcount("in", output="folder/")
    finally:
        os.umask(before)
    assert list(map(mode_of, ["file", "folder", "folder/part-00000"])) == [0o640, 0o750, 0o640]


@pytest.mark.parametrize("exists", [True, False])
def test_a_symlink_is_followed(tmp_path, exists):
    os.mkdir("elsewhere")
    os.symlink("elsewhere/real", "out")
    if exists:
        (tmp_path / "out").write_bytes(PREVIOUS)
    mr.wordcount("in", output="out")
    assert os.path.islink("out") and (tmp_path / "elsewhere/real").read_bytes() == ANSWER


def test_a_fifo_is_written_through():
    os.mkfifo("out")
    with open(os.open("out", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        mr.wordcount("in", output="out")
        assert reader.read() == ANSWER
    assert stat.S_ISFIFO(os.stat("out").st_mode)


def test_a_device_is_written_through():
    ours, theirs = os.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "rb"):
        mr.wordcount("in", top=1, output=os.ttyname(theirs))
        assert screen.readline() == b"a\t2\r\n"


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_stdout_is_appended_to_under_any_name(tmp_path, name):
    (tmp_path / "log").write_bytes(PREVIOUS)
    command = [*MR, "wordcount", "in", "-o", name]
    with open("log", "ab") as log, started(command, stdout=log) as job:
        assert job.wait(60) == 0
    assert (tmp_path / "log").read_bytes() == PREVIOUS + ANSWER


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(("name", "exists"), [("out/", False), ("out/", True), ("out", True)])
def test_a_folder_gets_parts_that_concatenate_in_order(tmp_path, name, exists, workers):
    lines = "".join(f"{number}\n" for number in range(500))
    (tmp_path / "in").write_text(lines)
    if exists:
        os.mkdir("out")
    with tiny_buffers():
        mr.run("in", output=name, workers=workers)
    success, *parts = sorted(os.listdir("out"))
    assert success == "_SUCCESS" and len(parts) > 1
    assert parts == [f"part-{number:05}" for number in range(len(parts))]
    assert watching.read_output(tmp_path / "out") == lines.encode()


def test_no_records_still_make_an_output(tmp_path):
    mr.wordcount("in", min_count=9, output="file")
    mr.wordcount("in", min_count=9, output="folder/")
    assert (tmp_path / "file").read_bytes() == watching.read_output(tmp_path / "folder") == b""


@pytest.mark.parametrize("held", ["part-00000", ".hidden"])
def test_a_folder_that_holds_anything_is_refused(tmp_path, held):
    os.mkdir("out")
    (tmp_path / "out" / held).touch()
    with pytest.raises(mr.Error, match="out/ is not empty"):
        mr.run("in", never, output="out/", workers=0)
    assert os.listdir("out") == [held]


@pytest.mark.parametrize("exists", [True, False])
def test_a_folder_that_is_filled_during_the_job_is_left_alone(tmp_path, exists):
    def rival(_line):
        mr.wordcount("in", output="out/")
        yield "late"

    if exists:
        os.mkdir("out")
    with pytest.raises(mr.Error, match="not empty"):
        mr.run("in", rival, output="out/", workers=0)
    assert watching.read_output(tmp_path / "out") == ANSWER


@pytest.mark.parametrize("output", ["in", "./in", "soft", "hard"])
@pytest.mark.parametrize("source", ["in", ".", "i*"])
def test_an_output_that_is_an_input_is_refused(tmp_path, source, output):
    os.symlink("in", "soft")
    os.link("in", "hard")
    with pytest.raises(mr.Error, match="is also an input"):
        mr.wordcount(source, output=output)
    assert (tmp_path / "in").read_text() == "a b a"


@pytest.mark.parametrize(
    "line", ["- -o in < in", "in >> in", "in --stats in", "- --stopwords in -o in"]
)
def test_the_shell_cannot_make_an_input_the_output_either(tmp_path, line):
    command = ["sh", "-c", f'"$@" wordcount {line}', "sh", *MR]
    with started(command, stdin=PIPE, stderr=PIPE) as job:
        assert b"is also an input" in job.communicate(timeout=60)[1]
    assert (job.returncode, (tmp_path / "in").read_text()) == (2, "a b a")


@pytest.mark.parametrize("output", ["a/b/out", "a/b/out/"])
@pytest.mark.parametrize("scheme", ["", "file://"])
def test_missing_parents_are_made_only_by_a_job_that_succeeds(tmp_path, scheme, output):
    name = f"{scheme}{tmp_path}/{output}"
    with pytest.raises(mr.Error, match="work has started"):
        mr.run("in", never, output=name, report="c/report", workers=0)
    assert os.listdir() == ["in"]
    mr.wordcount("in", output=name, report="a/c/report", workers=0)
    assert watching.read_output(tmp_path / output) == ANSWER and os.path.exists("a/c/report")


@pytest.mark.parametrize(
    "output",
    ["in/out", "in/a/out/", "old/", "loop", "x" * 300, f"a/{'x' * 300}/out", f"a/{'x' * 300}/"],
)
def test_an_impossible_output_fails_before_work_starts(tmp_path, output):
    os.symlink("loop", "loop")
    (tmp_path / "old").touch()
    with pytest.raises(mr.Error, match=f"cannot write {output}"):
        mr.run("in", never, output=output, workers=0)
    assert sorted(os.listdir()) == ["in", "loop", "old"] and os.path.islink("loop")


@pytest.mark.parametrize(
    "option",
    ["--output=shut/out", "--output=shut/", "--output=old", "--scratch=shut", "--stats=old"],
)
def test_an_unwritable_place_fails_before_work_starts(tmp_path, option):
    os.mkdir("shut", 0o555)
    (tmp_path / "old").write_bytes(PREVIOUS)
    os.chmod("old", 0o444)
    done = run_mr("stream", "in", "--mapper", "touch began", option, preexec_fn=obey_permissions)
    (message,) = done.stderr.decode().splitlines()
    assert done.returncode == 1 and "Permission denied" in message
    assert option.partition("=")[2] in message
    assert not os.path.exists("began") and (tmp_path / "old").read_bytes() == PREVIOUS


@pytest.mark.parametrize("words", [3, 300_000])
def test_a_closed_pipe_ends_the_job_quietly(tmp_path, scratch, words):
    (tmp_path / "in").write_text(" ".join(map(str, range(words))))
    command = [*MR, "wordcount", "in", "--scratch", scratch]
    with started(command, stdout=PIPE, stderr=PIPE) as job:
        if words > 3:
            assert job.stdout.readline() == b"0\t1\n"
        job.stdout.close()
        assert (job.stderr.read(), job.wait(60)) == (b"", 0)
    assert not os.listdir(scratch)


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]], ids=str)
def test_a_job_needs_no_standard_streams(tmp_path, closed):
    arguments = "wordcount", "in", "--pattern", "[ab]", "-o", "out"
    done = run_mr(*arguments, preexec_fn=lambda: list(map(os.close, closed)))
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out").read_bytes() == ANSWER
