"""Whatever file operation fails, a job ends with its exact output or with nothing changed."""

import itertools
import os
import resource
import shutil
from random import Random
from unittest import mock

import openpyxl
import psutil
import pytest
from faults import PREVIOUS, disk, disk_full, limited, script
from support import as_tsv, count_words, run_mr, run_python, tiny_buffers

import mapreduce as mr
from checks import watching
from mapreduce.engine.settings import resolve
from mapreduce.jobs.result import run_job
from mapreduce.jobs.streaming.job import Streaming
from mapreduce.storage import LOCAL
from mapreduce.storage.locked_dirs import LockedDir

TEXT = " ".join(f"word{number * number % 23}" for number in range(40)) + " often" * 9
ANSWER = as_tsv(count_words(TEXT))
SIZES = {"working": 512, "window": 128, "block": 256, "fan_in": 2, "piece": 64}


@pytest.fixture(autouse=True)
def source(tmp_path):
    (tmp_path / "in").write_text(TEXT)


def python_job(source, **settings):
    def mapper(line):
        return [(word, 1) for word in line.split()]

    return mr.run(source, mapper, lambda word, ones: [(word, sum(ones))], **settings)


def replacing_job(source, **settings):
    return mr.wordcount(source, overwrite=True, **settings)


def graph_job(_source, **settings):
    def compute(vertex, counts):
        vertex.value += sum(counts)
        if vertex.superstep < 2:
            vertex.send_all(1 - vertex.superstep)
        if vertex.key != "often":
            vertex.halt()

    words = TEXT.split()
    graph = [(word, 0, [word] * words.count(word)) for word in sorted(set(words))]
    with tiny_buffers(**SIZES | {"working": 4096, "block": 4096, "window": 4096}):
        return mr.supersteps(mr.items(graph), compute, max_steps=3, **settings)


def stream_job(source, output, **settings):
    reducer = "awk '{ n[$1]++ } END { for (w in n) print w \"\\t\" n[w] }' | LC_ALL=C sort"
    job = Streaming("tr ' ' '\\n'", None, reducer, 1, 1, None)
    return run_job(job, [mr.text(source)], resolve(settings, output))


def count(folder, output, scratch, job=mr.wordcount):
    # With the same hash seeds, every run makes the same calls.
    with tiny_buffers(**SIZES), mock.patch.object(os, "urandom", Random(0).randbytes):
        return job(folder / "in", output=f"{folder}/{output}", scratch=scratch, workers=0)


def reset(path, before):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    if before == "file":
        path.write_bytes(PREVIOUS)
    elif before == "folder":
        path.mkdir()
    elif before in ("output", "mount"):
        (path / "a=b").mkdir(parents=True)
        for name in ("part-00000", "a=b/part-00000.gz", "_SUCCESS"):
            (path / name).write_bytes(PREVIOUS)


def state(path):
    if not path.is_dir():
        return watching.read_output(path)
    return {file: file.is_file() and file.read_bytes() for file in path.rglob("*")}


@pytest.mark.parametrize(
    ("job", "output", "before", "stays_broken"),
    [
        (mr.wordcount, "out", "file", False),
        (mr.wordcount, "out", "file", True),
        (mr.wordcount, "out/", None, False),
        (mr.wordcount, "out/", "folder", False),
        (replacing_job, "out/", "output", False),
        (replacing_job, "out/", "mount", True),
        (python_job, "out", "file", False),
        (graph_job, "out", "file", False),
        (stream_job, "out/", None, False),
    ],
)
def test_failing_the_nth_operation(
    tmp_path, scratch, caplog, monkeypatch, job, output, before, stays_broken
):
    monkeypatch.setattr(os, "fsync", os.fstat)  # it can still fail, but the sweep need not wait
    out, failed_calls, survived_calls = tmp_path / "out", set(), set()
    if before == "mount":
        monkeypatch.setattr(LOCAL, "exchange", mock.Mock(side_effect=mr.Error("busy")))
    descriptors = psutil.Process().num_fds()
    answer = ANSWER if job in (mr.wordcount, replacing_job) else as_tsv(sorted(count_words(TEXT)))
    calls = []
    for nth in itertools.count():
        earlier, calls = calls[:nth], []

        def fail(name, *_, nth=nth, calls=calls):
            calls.append(name)
            if len(calls) == nth + 1 or (stays_broken and len(calls) > nth):
                raise disk_full()

        reset(out, before)
        previous, result, failure = state(out), None, None
        caplog.clear()
        with disk(fail):
            try:
                with count(tmp_path, output, scratch, job) as result:
                    pass
            except mr.Error as error:
                failure = error
        assert calls[:nth] == earlier
        if len(calls) <= nth:
            break
        if left := watching.leftovers(tmp_path, scratch):
            assert all(
                path.name in caplog.text for path in left if ".mapreduce-" not in str(path.parent)
            ), (nth, calls[nth])
            mr.wordcount(tmp_path / "in", scratch=scratch, output=tmp_path / "next").close()
            if before in ("folder", "output", "mount"):  # only a job that writes there looks inside
                LockedDir(str(out)).release()
        assert not watching.leftovers(tmp_path, scratch), (nth, calls[nth])
        if failure:
            failed_calls.add(calls[nth])
            assert "No space left on device" in str(failure), (nth, calls[nth])
            assert state(out) == previous, (nth, calls[nth])
        else:
            survived_calls.add(calls[nth])
            assert watching.read_output(out) == answer, (nth, calls[nth])
        assert psutil.Process().num_fds() <= descriptors, (nth, calls[nth])
    assert result.stats["spills"] > SIZES["fan_in"]
    assert {"mkdir", "open", "pread", "writev", "fsync", "close"} <= failed_calls
    assert {"unlink", "rmdir", "fsync"} <= survived_calls
    assert not {"pread", "writev"} & survived_calls
    # An exchange that cannot be prepared gives way to the other kind of commit.
    assert ("rename" in survived_calls) == ("rename" not in failed_calls) == (before == "output")


@pytest.mark.parametrize(
    ("output", "settings"),
    [
        ("out.csv.gz/", {"part_size": 64}),
        ("out.csv/", {"partition_by": "count"}),
        ("out.parquet", {}),
        ("out.xlsx", {}),
    ],
)
def test_failing_the_nth_operation_of_a_table(tmp_path, scratch, monkeypatch, output, settings):
    def write():
        name = f"{tmp_path}/new/{output}"
        mr.wordcount(
            tmp_path / "in", top=3, output=name, scratch=scratch, workers=0, **settings
        ).close()

    def written():
        if output == "out.xlsx":  # whose bytes may hold the time
            return list(openpyxl.load_workbook(tmp_path / "new" / output).active.values)
        return state(tmp_path / "new")

    monkeypatch.setattr(os, "fsync", os.fstat)
    write()
    whole = written()
    for nth in itertools.count():
        reset(tmp_path / "new", None)
        calls = itertools.count()

        def fail(*_, nth=nth, calls=calls):
            if next(calls) == nth:
                raise disk_full()

        try:
            with disk(fail):
                write()
        except mr.Error as error:
            assert "No space left on device" in str(error) and not (tmp_path / "new").exists(), nth
        else:
            assert written() == whole, nth
            if next(calls) <= nth:
                break
    assert nth > 20 and not watching.leftovers(tmp_path, scratch)


def test_the_storage_layer_is_the_one_seam(tmp_path):
    _, *arguments = script("""
        def note(event, arguments):
            is_file_event = event == "open" or event.startswith(("os.", "shutil.", "fcntl.flock"))
            if is_file_event and (event == "fcntl.flock" or here in str(arguments)):
                frame = sys._getframe(1)
                while frame and "/mapreduce/" not in frame.f_code.co_filename:
                    frame = frame.f_back
                if frame and "importlib" not in sys._getframe(1).f_code.co_filename:
                    callers.add(os.path.basename(frame.f_code.co_filename))

        here, callers = os.getcwd(), set()
        sys.addaudithook(note)
        for output in ("out", "out", "parts/"):
            mr.count(f"{here}/in", str.split, output=output, scratch="a/b", workers=0).close()
        print(*callers)
    """)
    done = run_python(*arguments, cwd=tmp_path)
    assert done.stdout == b"local.py\n", done.stderr


@pytest.mark.parametrize("output", ["out", "out/"])
def test_output_is_synced_before_the_rename_and_its_folder_after(tmp_path, scratch, output):
    synced, at_rename = [], []

    def note(name, *arguments):
        if name == "fsync":
            synced.append(os.fstat(arguments[0]).st_ino)
        elif name == "rename":
            at_rename.extend(synced)

    with disk(note):
        count(tmp_path, output, scratch)
    written = [tmp_path / "out", *(tmp_path / "out").glob("*")]
    assert {path.stat().st_ino for path in written} <= set(at_rename)
    assert synced[len(at_rename) :] == [tmp_path.stat().st_ino]


def test_writes_that_fall_short_are_finished(tmp_path, scratch, monkeypatch):
    write = os.write
    monkeypatch.setattr(os, "writev", lambda file, chunks: write(file, b"".join(chunks)[:19]))
    monkeypatch.setattr(os, "write", lambda file, data: write(file, data[:7]))
    count(tmp_path, "out", scratch)
    assert (tmp_path / "out").read_bytes() == ANSWER


def flip_a_bit(path):
    with open(path, "r+b") as file:
        data = bytearray(file.read())
        data[20] ^= 1
        file.seek(0)
        file.write(data)


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        (flip_a_bit, "is damaged"),
        (lambda path: os.truncate(path, 20), "is damaged"),
        (os.unlink, "No such file"),
    ],
)
def test_harm_to_any_scratch_file_fails_the_job_by_name(tmp_path, scratch, harm, complaint):
    for nth in itertools.count():
        read = []

        def strike(name, path=None, flags=None, *_, nth=nth, read=read):
            is_reading = name == "open" and flags == os.O_RDONLY and str(scratch) in path
            if is_reading and path not in read:
                read.append(path)
                if len(read) == nth + 1:
                    harm(path)

        try:
            with disk(strike):
                count(tmp_path, "out", scratch).close()
        except mr.Error as error:
            assert complaint in str(error) and read[nth] in str(error)
            assert os.listdir(tmp_path) == ["in"] and not os.listdir(scratch)
        else:
            break
    assert len(read) == nth > 3


@pytest.mark.parametrize("limit", [10_000, 1_500_000], ids=["in scratch", "in the output"])
def test_a_real_limit_on_file_size(tmp_path, scratch, limit):
    for name in "abcd":
        (tmp_path / name).write_text("line\n" * 100_000)
    (tmp_path / "out").write_bytes(PREVIOUS)
    done = run_mr(
        *("stream", *"abcd", "--mapper", "cat", "-o", "out", "--scratch", scratch),
        cwd=tmp_path,
        preexec_fn=limited(resource.RLIMIT_FSIZE, limit),
    )
    place = scratch if limit < 500_000 else "out"
    assert done.returncode == 1
    assert done.stderr.decode().startswith(f"mr: cannot write {place}")
    assert b"File too large" in done.stderr
    assert (tmp_path / "out").read_bytes() == PREVIOUS
    assert not watching.leftovers(tmp_path, scratch)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_device(tmp_path):
    done = run_mr(
        "wordcount",
        tmp_path / "in",
        preexec_fn=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1),
    )
    assert done.returncode == 1
    assert done.stderr.startswith(b"mr: cannot write stdout: No space left on device")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_stats_that_cannot_be_written_after_the_commit_only_warn(tmp_path):
    done = run_mr("wordcount", "in", "-o", "out", "--stats", "/dev/full", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "out").read_bytes()) == (0, ANSWER)
    assert b"/dev/full: No space left" in done.stderr
