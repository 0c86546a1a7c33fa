"""A dead worker costs one task, and the answer stays exact."""

import os
import random
import signal
import sys
from collections import Counter
from subprocess import PIPE

import psutil
import pytest
from faults import PREVIOUS, is_first_time, script
from support import MR, as_tsv, count_words, ranked, run_python, tiny_buffers

import mapreduce as mr
from benchmarks.processes import started
from checks import watching
from mapreduce.workers.local import fork_server
from mapreduce.workers.local.channel import Channel

LINES = [f"w{number % 7} w{number % 101} n{number}" for number in range(400)]
TEXT = "".join(f"{line}\n" for line in LINES)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_text(TEXT)
    return tmp_path / "in"


def die_once(mark):
    if is_first_time(mark):
        os.kill(os.getpid(), signal.SIGKILL)


def workers():
    """Return the fork server and its workers."""
    children = psutil.Process().children(recursive=True)
    return [child for child in children if "fork_server" in str(child.as_dict(["cmdline"]))]


@pytest.mark.parametrize("phase", ["setup", "map", "combine", "reduce"])
def test_a_death_in_any_phase_changes_nothing(source, tmp_path, phase):
    def reach(point):
        if point == phase:
            die_once(tmp_path / "mark")

    def mapper(line):
        mr.counter("lines")
        if line.endswith("n250"):
            reach("map")
        return [(word, 1) for word in line.split()]

    def combiner(values):
        reach("combine")
        return sum(values)

    def reducer(word, values):
        mr.counter("words")
        if word == "w50":
            reach("reduce")
        yield word, sum(values)

    with tiny_buffers():
        result = mr.run(
            source, mapper, reducer, combiner=combiner, setup=lambda: reach("setup"), workers=2
        )
    expected = sorted(count_words(TEXT))
    assert list(result) == expected
    assert result.counters == {"lines": len(LINES), "words": len(expected)}
    assert (result.stats["retries"], result.stats["input_bytes"]) == (1, len(TEXT))


def test_a_worker_killed_before_it_has_started(source, tmp_path, monkeypatch):
    python = tmp_path / "python"
    die_when_asked = 'mkdir "$0.ran" && head -c1 <&$3 >/dev/null && kill -9 $$'
    python.write_text(f'#!/bin/bash\n{die_when_asked}\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    ballast = bytes(4 << 20)  # more than a pipe holds
    result = mr.count(source, lambda line: line.split() if ballast else None, workers=1)
    assert (list(result), result.stats["retries"]) == (count_words(TEXT), 1)


def test_the_death_of_the_fork_server_costs_nothing(source, tmp_path):
    def keys(line):
        if is_first_time(tmp_path / "mark"):
            os.kill(os.getppid(), signal.SIGKILL)
        elif line.endswith("n250"):
            die_once(tmp_path / "second mark")
        return line.split()

    result = mr.count(source, keys, workers=1)
    assert (list(result), result.stats["retries"]) == (count_words(TEXT), 1)


def test_a_worker_killed_half_way_through_its_reply(source, tmp_path):
    def cut_the_reply():
        def send(channel, kind, *rest, whole=Channel.send):
            if kind == "done":
                os.write(channel._outgoing, (1000).to_bytes(8) + bytes(500))
                os.kill(os.getpid(), signal.SIGKILL)
            whole(channel, kind, *rest)

        if is_first_time(tmp_path / "mark"):
            Channel.send = send

    result = mr.count(source, str.split, setup=cut_the_reply, workers=1)
    assert (list(result), result.stats["retries"]) == (count_words(TEXT), 1)


def test_a_child_that_the_mapper_forked_neither_hides_nor_outlives_its_death(source, tmp_path):
    def keys(line):
        if is_first_time(tmp_path / "mark"):
            if not (child := os.fork()):
                signal.pause()
            (tmp_path / "child").write_text(str(child))
            os._exit(3)
        return line.split()

    assert list(mr.count(source, keys, workers=1)) == count_words(TEXT)

    def has_ended():
        try:
            return psutil.Process(int((tmp_path / "child").read_text())).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    watching.wait_until(has_ended, "the child to end", 2)


def test_random_keys_are_counted_once_however_often_they_are_drawn(source, tmp_path):
    def mapper(line):
        mr.counter("lines")
        if line.endswith("77"):
            die_once(tmp_path / line)
        yield random.SystemRandom().randrange(50), line

    with tiny_buffers():
        result = mr.run(source, mapper, lambda _, lines: lines, workers=2)
    assert Counter(result) == Counter(LINES)
    assert (result.counters, result.stats["retries"]) == ({"lines": len(LINES)}, 4)


def test_input_from_a_pipe_is_retried(tmp_path):
    _, *arguments = script("""
        def keys(line):
            if line.endswith("n250") and not os.path.exists("mark"):
                os.mkdir("mark")
                os.kill(os.getpid(), signal.SIGKILL)
            return line.split()
        assert mr.count("-", keys, workers=2, output="-").stats["retries"] == 1
    """)
    done = run_python(*arguments, stdin=TEXT.encode(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, as_tsv(count_words(TEXT))), done.stderr


def test_an_open_split_is_retried_with_all_that_it_had_asked_for(source, tmp_path):
    def die_at_the_fifth_request():
        def send(channel, kind, *rest, whole=Channel.send, asked=iter(range(4))):  # noqa: B008
            whole(channel, kind, *rest)
            if kind == "ask" and next(asked, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        if is_first_time(tmp_path / "mark"):
            Channel.send = send

    with tiny_buffers():
        result = mr.wordcount(source, workers=1, setup=die_at_the_fifth_request)
    assert list(result) == count_words(TEXT)
    assert (result.stats["retries"], result.stats["input_bytes"]) == (1, len(TEXT))


def test_word_count_of_a_pipe_survives_losing_every_worker(tmp_path):
    copies = 400  # of the text, which is then more than the pipe and a window hold
    command = [*MR, "wordcount", "-", "-j2", "--stats", tmp_path / "stats"]
    with started(command, stdin=PIPE, stdout=PIPE) as job:
        job.stdin.write(TEXT.encode() * 2 * copies)
        watching.wait_until(psutil.Process(job.pid).children, "a worker")
        for worker in psutil.Process(job.pid).children():
            worker.kill()
        output, _ = job.communicate(TEXT.encode() * copies, timeout=60)
    counts = Counter({word: 3 * copies * count for word, count in count_words(TEXT)})
    assert output == as_tsv(ranked(counts))
    assert '"retries": 0' not in (tmp_path / "stats").read_text()


def test_workers_that_die_while_idle_cost_nothing(tmp_path):
    def until(_totals):
        for worker in workers():
            if worker.ppid() != os.getpid():
                worker.kill()
                watching.wait_until(lambda: worker.status() == "zombie", "its end")  # noqa: B023

    def compute(vertex, _messages):
        vertex.value += 1

    graph = mr.items([(key, 0, []) for key in range(100)])
    result = mr.supersteps(graph, compute, until=until, max_steps=3, workers=3, memory="1G")
    assert (dict(result), result.stats["retries"]) == (dict.fromkeys(range(100), 3), 0)


@pytest.mark.parametrize(
    ("die", "cause", "hints_at_memory"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal SIGKILL", True),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), "signal SIGTERM", False),
        (lambda: os._exit(7), "exit status 7", False),
    ],
)
def test_three_deaths_fail_the_job(source, tmp_path, scratch, die, cause, hints_at_memory):
    def mapper(_line):
        (tmp_path / f"died-{os.getpid()}").touch()
        die()

    (tmp_path / "out").write_bytes(PREVIOUS)
    with pytest.raises(mr.Error) as failure:
        mr.run(source, mapper, output=tmp_path / "out", workers=1, scratch=scratch)
    assert f"{source}, bytes 0 to {len(TEXT)}" in str(failure.value)
    assert cause in str(failure.value)
    assert ("--memory" in str(failure.value)) == hints_at_memory
    assert len(list(tmp_path.glob("died-*"))) == 3
    assert (tmp_path / "out").read_bytes() == PREVIOUS
    assert not watching.leftovers(tmp_path, scratch)


@pytest.mark.parametrize("output", ["out", "out/"])
def test_a_failed_job_leaves_nothing_though_its_exception_is_kept(
    source, tmp_path, scratch, output
):
    def reducer(word, _values):
        return [1 // (word != "w50")]

    fork_server.release()
    descriptors = psutil.Process().num_fds()
    with tiny_buffers(), pytest.raises(mr.Error, match="ZeroDivisionError") as kept:
        mr.run(
            source,
            lambda line: [(word, 1) for word in line.split()],
            reducer,
            output=f"{tmp_path}/{output}",
            workers=3,
            scratch=scratch,
        )
    assert kept.value.__traceback__
    assert not workers()
    assert [*scratch.iterdir(), *tmp_path.iterdir()] == [source]
    assert psutil.Process().num_fds() <= descriptors


def test_a_job_started_by_a_short_lived_thread_leaves_a_fork_server_that_lives_on(tmp_path):
    _, *arguments = script("""
        import threading
        def pids():
            found.append(list(mr.run(mr.items([1]), lambda _: [os.getppid()], workers=1)))
        found = []
        thread = threading.Thread(target=pids)
        thread.start()
        thread.join()
        pids()
        assert found[0] == found[1], found
    """)
    done = run_python(*arguments)
    assert done.returncode == 0, done.stderr


def test_a_long_answer_and_many_reports_do_not_block_each_other(tmp_path):
    _, *arguments = script("""
        from types import SimpleNamespace
        from mapreduce.workers.shipping.tokens import TokenTable
        from mapreduce.workers.shipping.job import JobSerializer
        from mapreduce.workers.local.pool import Pool

        def work(task, link, codec):
            answer = link.ask()
            for _ in range(20_000):
                link.advance(1)
            return len(answer())

        pool = Pool(JobSerializer(work, TokenTable(True), True), 1, False)
        pool.submit(SimpleNamespace(task=0, advance=int, more=lambda: bytes(4 << 20)))
        while not (ended := pool.wait(1)):
            pass
        print(ended[0][1])
    """)
    done = run_python(*arguments)
    assert done.stdout == b"%d\n" % (4 << 20), done.stderr
