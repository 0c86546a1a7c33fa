"""Signals end everything at once, and what a killed driver leaves is reclaimed."""

import signal
from subprocess import PIPE

import pytest
from faults import PREVIOUS, assert_ends_soon, disk, script, stalled
from support import MR

import mapreduce as mr
from benchmarks.processes import started
from checks import watching

ENDINGS = [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)]
_JOB = """
import os, pathlib
def stall(*_):
    pathlib.Path(f"stalled-{os.getpid()}").touch()
    sum(range(10**15))
def mapper(line):
    yield line, 1
    yield line, 2
def reducer(key, values):
    yield key
"""
_STALLS_IN_WRITING = """
def setup():
    os.fsync = stall
"""
PHASES = {
    "setup": "setup = stall",
    "map": "mapper = stall",
    "combine": "combiner = stall",
    "reduce": "reducer = stall",
    "write": _STALLS_IN_WRITING + "def reducer(key, values): return [key * 2**20] * 6",
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    (tmp_path / "out").write_bytes(PREVIOUS)


def command_that_stalls_in(phase, folder, scratch):
    (folder / "job.py").write_text(_JOB + PHASES[phase])
    return [*MR, "run", "job.py", "in", "-o", "out", "-j2", "--scratch", scratch]


def assert_ends_cleanly(job, number, status, folder, scratch):
    job.send_signal(number)
    assert_ends_soon(job)
    assert (job.wait(), job.stderr.read().strip()) == (status, b"")
    assert (folder / "out").read_bytes() == PREVIOUS
    assert not watching.leftovers(folder, scratch)


@pytest.mark.parametrize(("number", "status"), ENDINGS)
@pytest.mark.parametrize("phase", PHASES)
def test_a_signal_in_each_phase(tmp_path, scratch, phase, number, status):
    with stalled(command_that_stalls_in(phase, tmp_path, scratch), tmp_path) as job:
        assert_ends_cleanly(job, number, status, tmp_path, scratch)


@pytest.mark.parametrize(("number", "status"), ENDINGS)
def test_a_signal_in_a_superstep(tmp_path, scratch, number, status):
    program = script(f"""
        compute = lambda vertex, mail: stall() if mail else vertex.send_all(1)
        try:
            mr.supersteps(mr.items([(1, 0, [1])]), compute, output="out", scratch="{scratch}")
        except KeyboardInterrupt:
            sys.exit(130)
    """)
    with stalled(program, tmp_path) as job:
        assert_ends_cleanly(job, number, status, tmp_path, scratch)


@pytest.mark.parametrize(("number", "status"), [*ENDINGS, (signal.SIGHUP, -signal.SIGHUP)])
def test_a_signal_ends_a_command_and_its_children(tmp_path, scratch, number, status):
    mapper = "sleep 600 & touch stalled-1; wait"
    command = [*MR, "stream", "in", "--mapper", mapper, "-o", "out", "--scratch", scratch]
    with stalled(command, tmp_path) as job:
        assert_ends_cleanly(job, number, status, tmp_path, scratch)


@pytest.mark.parametrize(("number", "status"), ENDINGS)
def test_a_signal_while_waiting_for_input(tmp_path, scratch, number, status):
    command = [*MR, "wordcount", "-", "-o", "out", "--scratch", scratch]
    with started(command, cwd=tmp_path, stdin=PIPE, stderr=PIPE) as job:
        job.stdin.write(b"word " * 2**20)  # returns once the job has read most of it
        assert_ends_cleanly(job, number, status, tmp_path, scratch)


@pytest.mark.parametrize(("number", "status"), ENDINGS)
def test_a_signal_while_nobody_reads_the_output(tmp_path, scratch, number, status):
    (tmp_path / "in").write_text(" ".join(map(str, range(300_000))))
    command = [*MR, "wordcount", "in", "--scratch", scratch]
    with started(command, cwd=tmp_path, stdout=PIPE, stderr=PIPE) as job:
        job.stdout.read(1)
        assert_ends_cleanly(job, number, status, tmp_path, scratch)


def test_a_program_that_catches_the_interrupt_has_nothing_left_and_can_go_on(tmp_path, scratch):
    program = script(f"""
        import psutil
        try:
            mr.run("in", stall, output="out", workers=2, scratch={str(scratch)!r})
        except KeyboardInterrupt as error:
            assert not psutil.Process().children() and not os.listdir({str(scratch)!r})
            assert not list(pathlib.Path().glob(".mapreduce*"))
            assert list(mr.run("in")) == ["a", "b"]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    """)
    with stalled(program, tmp_path) as job:
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 0, job.stderr.read()


@pytest.mark.parametrize("signals", [1, 2])
def test_an_interrupt_that_is_swallowed_still_ends_the_job(tmp_path, signals):
    seen = []

    def mapper(line):
        seen.append(line)
        try:
            signal.raise_signal(signal.SIGINT) if len(seen) <= signals else None
        except KeyboardInterrupt:
            if len(seen) == 2:
                raise
        yield line

    (tmp_path / "in").write_text("a\nb\nc\n")
    with pytest.raises(KeyboardInterrupt):
        mr.run(tmp_path / "in", mapper, output=tmp_path / "out", workers=0)
    assert len(seen) == (3 if signals == 1 else 2)
    assert (tmp_path / "out").read_bytes() == PREVIOUS


def test_interrupts_from_each_file_operation_on_leave_all_or_nothing(tmp_path, scratch):
    """As when Ctrl-C is held down."""
    outputs = set()
    for first in range(1000):
        calls = []

        def interrupt(name, *_, first=first, calls=calls):
            calls.append(name)
            if len(calls) > first and signal.getsignal(signal.SIGINT) != signal.default_int_handler:
                signal.raise_signal(signal.SIGINT)

        (tmp_path / "out").write_bytes(PREVIOUS)
        try:
            with disk(interrupt):
                result = mr.wordcount(tmp_path / "in", output=tmp_path / "out", scratch=scratch)
        except KeyboardInterrupt:
            assert not watching.leftovers(tmp_path, scratch), calls[first]
            outputs.add((tmp_path / "out").read_bytes())
        else:
            break
    assert len(result) == 2
    assert outputs == {PREVIOUS, b"a\t1\nb\t1\n"}


def test_a_signal_after_the_commit_does_not_make_the_command_lie(tmp_path):
    program = script("""
        from mapreduce.cli.main import main
        def rename(*paths, rename=os.rename):
            rename(*paths)
            signal.raise_signal(signal.SIGTERM)
        os.rename, sys.argv = rename, ["mr", "wordcount", "in", "-o", "out"]
        main()
    """)
    with started(program, cwd=tmp_path) as job:
        assert job.wait(60) == 0
    assert (tmp_path / "out").read_bytes() == b"a\t1\nb\t1\n"


def test_an_ignored_signal_stays_ignored(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    try:
        result = mr.run(
            tmp_path / "in", lambda x: signal.raise_signal(signal.SIGHUP) or [x], workers=0
        )
        assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)
    assert list(result) == ["a", "b"]


@pytest.mark.parametrize("phase", ["map", "write"])
def test_a_killed_drivers_workers_end_and_the_next_job_reclaims_its_files(tmp_path, scratch, phase):
    with stalled(command_that_stalls_in(phase, tmp_path, scratch), tmp_path) as job:
        live = watching.leftovers(tmp_path, scratch)
        assert len(live) == 2
        mr.wordcount(tmp_path / "in", output=tmp_path / "other", scratch=scratch).close()
        assert watching.leftovers(tmp_path, scratch) == live
        job.kill()
        assert_ends_soon(job)
    assert watching.leftovers(tmp_path, scratch) == live
    mr.wordcount(tmp_path / "in", scratch=scratch).close()
    assert not watching.leftovers(tmp_path, scratch)
    assert (tmp_path / "out").read_bytes() == PREVIOUS


@pytest.mark.parametrize("output", ["link-counts.tsv", "new/", "empty/"])
def test_a_killed_job_can_simply_be_run_again(tmp_path, output):
    (tmp_path / "empty").mkdir()
    program = script(f"mr.run('in', stall, output={output!r}, scratch='elsewhere')")
    with stalled(program, tmp_path) as job:
        job.kill()
        assert_ends_soon(job)
    mr.run(tmp_path / "in", output=f"{tmp_path}/{output}", workers=0).close()
    assert watching.read_output(tmp_path / output) == b"a\nb\n"
    assert watching.leftovers(tmp_path) == watching.leftovers(tmp_path / "elsewhere")
