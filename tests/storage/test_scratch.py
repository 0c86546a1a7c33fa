"""Scratch is private, on disk, freed early, and takes few descriptors."""

import gc
import os
import resource
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from faults import disk, limited, script
from support import ROOT, as_tsv, count_words, run_python, tiny_buffers

import mapreduce as mr
from mapreduce.resources import machine
from mapreduce.storage.scratch import Scratch

TEXT = "".join(f"w{number % 7} n{number}\n" for number in range(1000))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_text(TEXT)
    return tmp_path / "in"


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_scratch_is_private_and_goes_with_the_result(source, scratch):
    with mr.wordcount(source, scratch=scratch):
        modes = {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in scratch.rglob("*")}
        assert modes == {(True, 0o700), (False, 0o600)}
    assert not os.listdir(scratch)
    mr.wordcount(source, scratch=scratch)
    assert not os.listdir(scratch)


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_failed_job_keeps_no_hold_on_its_input(source, scratch, scheme):
    gc.disable()
    try:
        with suppress(mr.Error):
            mr.run(mr.wordcount(source, scratch=scratch), output=f"{scheme}{source}/impossible")
            pytest.fail("the output is inside a file")
        assert not os.listdir(scratch)
    finally:
        gc.enable()


def test_the_default_place_is_tmpdir_unless_that_is_memory(source, scratch, monkeypatch):
    monkeypatch.setattr(machine, "is_in_memory", lambda folder: False)
    with mr.wordcount(source):
        assert os.listdir(scratch)
    monkeypatch.setattr(machine, "is_in_memory", lambda folder: folder != ".")
    monkeypatch.chdir(source.parent)
    with mr.wordcount(source):
        assert not os.listdir(scratch) and len(os.listdir()) == 2


def test_jobs_at_once_share_a_place(source, scratch):
    def count(number):
        with mr.wordcount([source] * number, scratch=scratch, workers=number % 2) as result:
            return list(result)

    with (
        tiny_buffers(working=65_536, task=8192, block=512, window=1024),
        ThreadPoolExecutor() as threads,
    ):
        answers = list(threads.map(count, [1, 2, 3, 4]))
    assert answers == [count_words(TEXT * number) for number in [1, 2, 3, 4]]
    assert not os.listdir(scratch)


def test_a_forked_child_leaves_its_parents_files_and_workers_alone(source):
    _, *arguments = script("""
        first = mr.count("in", len, workers=1)
        if not (child := os.fork()):
            sys.exit(list(mr.count("in", len, workers=1)) != list(first))
        assert os.waitpid(child, 0)[1] == 0
        second = mr.count("in", len, workers=1)
        assert list(first) == list(second) and not second.stats["retries"]
    """)
    done = run_python(*arguments, cwd=source.parent)
    assert (done.returncode, done.stderr) == (0, b"")


def test_runs_are_freed_before_the_output_is_written(source, tmp_path, scratch):
    held = []

    def note(name, *_):
        if name == "fsync":
            held.append(size_of(scratch) - size_of(tmp_path) + len(TEXT))

    def mapper(line):
        yield None, line * 50

    with disk(note):
        result = mr.run(
            source, mapper, lambda *_: ["x"], output=tmp_path / "out", scratch=scratch, workers=0
        )
    assert max(held) < 1000 and result.stats["shuffle_bytes"] > 100_000


@pytest.mark.parametrize("allowed", [0, 1, 3])
def test_files_are_freed_however_few_threads_can_start(scratch, monkeypatch, allowed):
    turns = iter(range(allowed))

    def start(thread, start=threading.Thread.start):
        if next(turns, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start)
    folder = Scratch(str(scratch))
    for number in range(20):
        os.symlink("nothing", f"{folder.path}/{number}")
    folder.keep_only({f"{folder.path}/7"}, threads=4)
    assert os.listdir(folder.path) == ["7"]
    folder.close()


def test_spooled_input_goes_once_it_is_mapped(scratch):
    held = []

    def items():
        for number in range(2000):
            if number % 100 == 0:
                held.append(size_of(scratch))
            yield os.urandom(100)

    with tiny_buffers():
        mr.run(mr.items(items()), lambda _: None, scratch=scratch, workers=0)
    assert 0 < max(held) < 5000


def test_spills_keep_a_least_size_however_much_the_mapper_holds():
    ballast = []

    def mapper(number):
        if not ballast:
            ballast.append(b"x" * (150 << 20))
        return [((number, part), bytes(1000)) for part in range(10_000)]

    stats = mr.run(mr.items(range(4)), mapper, lambda *_: None, memory="128M", workers=0).stats
    assert stats["shuffle_bytes"] / stats["spills"] > 4 << 20


def test_64_descriptors_do_for_10_000_inputs_and_1_000_spills(tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(10_000):
        (tmp_path / "many" / str(number)).write_text(f"n{number} w{number % 7}\n")
    _, *arguments = script(f"""
        sys.path.append({str(ROOT / "tests")!r})
        from support import tiny_buffers
        with tiny_buffers(working=256, fan_in=128, task=2**22, piece=2**20, block=2**10):
            result = mr.wordcount("many", output="out", workers=2)
        assert result.stats["spills"] >= 1000, result.stats
        kept = [mr.wordcount("many/0") for _ in range(100)]
    """)
    done = run_python(*arguments, cwd=tmp_path, preexec_fn=limited(resource.RLIMIT_NOFILE, 64))
    assert done.returncode == 0, done.stderr
    text = " ".join(f"n{number} w{number % 7}" for number in range(10_000))
    assert (tmp_path / "out").read_bytes() == as_tsv(count_words(text))


def test_too_few_descriptors_for_the_workers_is_a_clear_error(source, scratch):
    _, *arguments = script("""
        try:
            mr.run(mr.items(range(99)), lambda _: time.sleep(60), workers=40, memory="64G")
        except mr.Error as error:
            print(error)
    """)
    done = run_python(*arguments, preexec_fn=limited(resource.RLIMIT_NOFILE, 20))
    assert b"Too many open files; raise ulimit -n" in done.stdout, done.stderr
    assert not os.listdir(scratch)
