"""A worker that is a copy of the driver leaves the calling program's things alone."""

import sys
import textwrap

import pytest
from faults import script
from support import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forks")

_COUNT = """
    forks = []
    os.register_at_fork(after_in_parent=lambda: forks.append(1))
    result = mr.wordcount("-", workers=1)
    print(list(result), "retries", result.stats["retries"], "forks", len(forks))
"""


@pytest.fixture
def count_after(tmp_path):
    def run(source):
        _, *arguments = script(textwrap.dedent(source) + textwrap.dedent(_COUNT))
        done = run_python(*arguments, stdin=b"a a", cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode().splitlines()

    return run


@pytest.mark.parametrize("stream", ["sys.stdout", "open(1, 'w')"])
def test_what_is_yet_to_be_flushed_is_written_once(count_after, stream):
    lines = count_after(f"sys.stdout = {stream}; print('before')")
    assert lines == ["before", "[('a', 2)] retries 0 forks 1"]


def test_no_finaliser_runs_in_a_worker(count_after):
    lines = count_after("""
        class Handler:
            def __call__(self, *_): pass
            def __del__(self, owner=os.getpid(), getpid=os.getpid, write=os.write):
                if getpid() != owner: write(2, b"finalised")
        signal.signal(signal.SIGUSR1, Handler())
        cycle = [Handler()]; cycle.append(cycle); del cycle
    """)
    assert lines == ["[('a', 2)] retries 0 forks 1"]


def test_a_worker_holds_none_of_the_programs_files(count_after):
    lines = count_after("""
        from mapreduce.workers.local import serve
        held = os.dup2(os.open(".", os.O_RDONLY), 99)
        def main(*pipes, main=serve.main):
            assert not os.path.exists("/proc/self/fd/99")
            main(*pipes)
        serve.main = main
    """)
    assert lines == ["[('a', 2)] retries 0 forks 1"]


def test_a_program_with_a_log_is_not_copied(count_after):
    lines = count_after("import logging; logging.basicConfig(filename='log')")
    assert lines == ["[('a', 2)] retries 0 forks 0"]
