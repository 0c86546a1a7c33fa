"""`mr stream` against the shell pipeline that it stands for, and each part of its protocol."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import MR, ROOT, run_mr, tiny_buffers

from benchmarks.processes import processes_of, started
from checks.watching import wait_until
from mapreduce.engine.execute import execute
from mapreduce.engine.settings import resolve
from mapreduce.errors import Error
from mapreduce.inputs.sources import text
from mapreduce.jobs.streaming import commands
from mapreduce.jobs.streaming.job import Streaming
from mapreduce.kernels.text.lines import is_utf8

SORT = "LC_ALL=C sort -s -t '\t' -k1,1"
WORDS, SUM = (f"awk -f {ROOT}/examples/streaming/{name}.awk" for name in ("words", "sum"))


def shell(command, stdin):
    return subprocess.run(command, shell=True, input=stdin, capture_output=True, check=True).stdout


@pytest.fixture
def stream(tmp_path):
    """Run a job in this process, so that tiny buffers apply, and return each reducer's output."""

    def stream(data, mapper, reducer, combiner=None, reducers=None, fields=(1, None), workers=0):
        (tmp_path / "in").write_bytes(data)
        output = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        job = Streaming(mapper, combiner, reducer, reducers, *fields)
        execute(job, [text(tmp_path / "in")], resolve({"workers": workers}, f"{output}/"))
        assert (output / "_SUCCESS").exists()
        return [part.read_bytes() for part in sorted(output.glob("part-*"))]

    return stream


@pytest.fixture
def mr(tmp_path):
    def mr(mapper, *arguments, inputs=("-",), stdin=b"a\n", status=0, **options):
        arguments = ("stream", *inputs, "--mapper", mapper, *arguments)
        done = run_mr(*arguments, stdin=stdin, cwd=tmp_path, **options)
        assert done.returncode == status, done.stderr
        return done

    return mr


@pytest.mark.parametrize(
    ("workers", "reducers", "combiner"), [(0, None, None), (1, 3, SUM), (3, 2, None), (2, 1, SUM)]
)
def test_equals_the_pipeline(stream, workers, reducers, combiner):
    data = "".join(f"w{n * n % 97} é{n % 7} {n % 3}.0 {n % 3}\n" for n in range(300)).encode()
    with tiny_buffers():
        parts = stream(data, WORDS, SUM, combiner, reducers, workers=workers)
    assert len(parts) == (reducers or 1)
    assert all(parts)
    assert b"".join(parts) == shell(f"{WORDS} | {SORT} | {SUM}", data)


fields = st.lists(st.sampled_from(["a", "b", "\0", "\1", "\x08", "\x0b", " ", "é"]), max_size=2)
rows = st.lists(fields.map("".join), min_size=1, max_size=4)


@settings(max_examples=settings().max_examples // 4)
@given(st.lists(rows, max_size=60), st.sampled_from([(1, 1), (2, 1), (2, 2), (3, 2)]))
def test_keys_sort_bytewise_and_groups_stay_whole(stream, rows, fields):
    key_fields, group_fields = fields
    data = "".join("\t".join(row) + "\n" for row in rows).encode()
    with tiny_buffers(block=8):
        parts = stream(data, "cat", "cat", reducers=4, fields=fields)
    pairs = [("\t".join(row[:key_fields]), "\t".join(row[key_fields:])) for row in rows]
    lines = [f"{key}\t{value}" for key, value in sorted(pairs, key=lambda pair: pair[0].encode())]
    assert b"".join(parts).decode() == "".join(line + "\n" for line in lines)
    # A short line has gained a tab, and so seems to have one more field.
    homes = {}
    for number, part in enumerate(parts):
        for line in part.decode().split("\n")[:-1]:
            group = tuple(line.removesuffix("\t").split("\t")[:group_fields])
            assert homes.setdefault(group, number) == number


@pytest.mark.parametrize("printed", [r"b\t1\r2\na\t2\n", r"b\t1\na\t2", r"\377\t\376\n\t\n"])
def test_odd_lines_pass_as_through_sort(stream, printed):
    mapper = f"printf '{printed}'"
    assert stream(b"x\n", mapper, "cat") == [shell(f"{mapper} | {SORT}", b"")]


def test_a_mapper_reads_lines_that_end_in_lf(stream):
    assert stream(b"\xef\xbb\xbfa\r\nb\rc", "cat", None) == [b"a\nb\nc\n"]


def test_text_is_checked_as_python_would_decode_it():
    rng = random.Random(0)
    parts = [b"a", b"abcdefg", *(letter.encode() for letter in "é€😀")] * 8
    parts += [b"\x80", b"\xc0\x80", b"\xe2\x82", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
    for _ in range(5000):
        text = b"".join(rng.choices(parts, k=rng.randrange(8)))
        assert is_utf8(text) == (text.decode(errors="replace").encode() == text)


def test_a_combiner_gets_sorted_lines_and_may_change_keys(stream):
    combiner = "awk '{ print 9 - NR \"\\t\" $2 }'"
    assert stream(b"b\t1\na\t2\nb\t3\n", "cat", "cat", combiner) == [b"6\t3\n7\t1\n8\t2\n"]


def test_every_reducer_runs_and_knows_its_number(stream):
    parts = stream(b"a\n", "cat", "echo $mapreduce_task_partition $(wc -l)", reducers=3)
    assert parts == [b"0 1\n", b"1 0\n", b"2 0\n"]


def test_map_only_keeps_the_order(stream):
    data = b"".join(b"%d\n" % number for number in reversed(range(500)))
    with tiny_buffers():
        assert b"".join(stream(data, "cat", None, workers=2)) == data
        assert b"".join(stream(data, "cat", "false", reducers=0)) == data


def test_commands_may_stop_reading_early(stream):
    data = b"a line of some length\n" * 200_000
    assert stream(data, "head -1", None) == [data[:22]]
    assert stream(data, "cat", "head -1") == [data[:21] + b"\t\n"]
    assert stream(data, "exec <&-; echo done", "true") == [b""]


def test_empty_input(mr, stream):
    assert mr("cat", "--reducer", "wc -l", stdin=b"").stdout.strip() == b"0"
    assert stream(b"", "cat", "cat", "cat") == [b""]


def test_one_mapper_never_sees_two_files(mr, tmp_path):
    names = ["a $(touch hit).txt", "b'; touch hit; '.txt", "empty"]
    for name, content in zip(names, ["0", "1\n", ""], strict=True):
        (tmp_path / name).write_text(content)
    variables = "$mapreduce_map_input_file|$map_input_file|$mapreduce_task_partition"
    mapper = f'while read line; do echo "{variables}|$line"; done'
    found = mr(mapper, "-j1", inputs=names).stdout.decode().splitlines()
    assert found == [f"{name}|{name}|{n}|{n}" for n, name in enumerate(names[:2])]
    assert not (tmp_path / "hit").exists()


@pytest.mark.parametrize("name", ["in", "-", "in.gz"])
def test_a_small_file_has_one_mapper(mr, tmp_path, name):
    rows = 300_000
    data = b"a short row\n" * rows
    (tmp_path / name).write_bytes(gzip.compress(data, 0) if name.endswith(".gz") else data)
    assert mr("wc -l", "-j2", inputs=[name], stdin=data).stdout.split() == [b"%d" % rows]


@pytest.mark.parametrize("name", ["in", "-", "in.gz"])
@pytest.mark.parametrize(
    ("mapper", "options"),
    [
        ("wc -l", ["--skip-rows=1"]),
        ("""awk 'NR > 1 || ENVIRON["map_input_start"] > 0' | wc -l""", []),
    ],
)
def test_a_large_files_header_is_dropped_once(mr, tmp_path, name, mapper, options):
    data = b"\xef\xbb\xbfheader\n" + (b"row " * 250 + b"\n") * 9000
    (tmp_path / name).write_bytes(gzip.compress(data, 0) if name.endswith(".gz") else data)
    counts = mr(mapper, "-j2", *options, inputs=[name], stdin=data).stdout.split()
    assert len(counts) > 1
    assert sum(map(int, counts)) == 9000


def test_commands_have_the_callers_folder_and_environment(mr, tmp_path):
    needed = {"PATH", "PYTHONPATH", "LD_LIBRARY_PATH"}
    environment = {name: os.environ[name] for name in needed & os.environ.keys()}
    mapper = 'echo "$(pwd -P) $MODE [$PYTHONHASHSEED$LC_CTYPE]"'
    done = mr(mapper, env=environment | {"MODE": "on"})
    assert done.stdout.decode() == f"{tmp_path.resolve()} on []\n"
    assert mr("echo $LC_CTYPE", env=environment | {"LC_CTYPE": "C"}).stdout == b"C\n"


def test_counters_and_stderr(mr, tmp_path):
    said = r"reporter:counter:g,n,2\nnote\nreporter:counter:g,n,x\nreporter:counter:g,a,b,-1"
    reducer = "cat; echo reporter:counter:g,n,3 >&2"
    done = mr(f"printf '{said}' >&2", "--reducer", reducer, "--stats", "stats.json")
    assert done.stderr == b"note\nreporter:counter:g,n,x\n"
    assert json.loads((tmp_path / "stats.json").read_text())["counters"] == {"g.n": 5, "g.a,b": -1}


def test_much_output_on_stderr(mr):
    done = mr("head -c 3000000 /dev/zero >&2; yes | head -500000 >&2; cat")
    assert done.stdout == b"a\n"
    assert (done.stderr.count(b"\0"), done.stderr.count(b"y\n")) == (3_000_000, 500_000)


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
def test_a_failure_names_the_command_its_input_and_its_stderr(mr, tmp_path, role):
    (tmp_path / "in").write_text("a\n")
    command = "seq 5000 >&2; exit 3"
    steps = {"mapper": "cat", "combiner": "cat", "reducer": "cat"} | {role: command}
    options = ("--combiner", steps["combiner"], "--reducer", steps["reducer"], "-j1", "-o", "out")
    done = mr(steps["mapper"], *options, inputs=["in"], status=1)
    message = done.stderr.decode().partition("mr: ")[2]
    assert message.startswith(f"the {role} ended with exit status 3: {command}\n")
    assert "\n4999\n5000" in message
    assert ("keys" if role == "reducer" else "in, bytes 0 to 2") in message
    assert len(message) < 2500
    assert not (tmp_path / "out").exists()


CRASH = f"{sys.executable} -c 'print(1); 1 / 0'"
ENDLESS = f"{sys.executable} -c 'while True: print(1)'"


@pytest.fixture(params=[["/bin/sh", "-c"], ["bash", "--posix", "-c"]], ids=["sh", "bash"])
def each_shell(request, monkeypatch):
    """On macOS, sh is bash."""
    monkeypatch.setattr(commands, "_SHELL", request.param)


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
def test_a_failed_stage_keeps_the_old_output(mr, tmp_path, role):
    (tmp_path / "out").write_text("old\n")
    steps = {"mapper": "cat", "combiner": "cat", "reducer": "cat"} | {role: "nosuchcmd | cut -c1"}
    options = ("--combiner", steps["combiner"], "--reducer", steps["reducer"], "-o", "out")
    done = mr(steps["mapper"], *options, status=1)
    assert f"the {role}'s stage `nosuchcmd` ended with exit status 127".encode() in done.stderr
    assert (tmp_path / "out").read_text() == "old\n"


@pytest.mark.parametrize(
    "mapper",
    [
        f"{CRASH} | grep x",
        f"{CRASH} | head -1",
        f"grep x | {CRASH} | cat",
        f"{ENDLESS} | head -1 | {CRASH} | cat",
        "sh -c 'kill -9 $$' | cat",
        "grep x /no/such/file | cat",
        "grep x </no/such/file",
        "false && grep x",
        "cd . && false|cat; echo done",
        "{ false | cat; } 2>/dev/null",
        "for x in 1 2; do false | cat; done",
        "case a in b|a) false | cat;; esac",
        "f() { false | cat; }; f",
        "(cat; exit 1) | cat",
        "set -e; { false; echo a; } | cat",
        "cat <<E | false | cat\nit's\nE",
    ],
)
def test_any_stage_fails_the_job(stream, each_shell, mapper):
    with pytest.raises(Error, match="ended with exit status"):
        stream(b"a\n", mapper, None)


@pytest.mark.parametrize(
    "mapper",
    [
        "grep x",
        "cat | grep x # none",
        "grep x | wc -l",
        "LC_ALL=C grep -c x|cat",
        "grep x || echo none",
        "if cat | grep -q x; then echo yes; else echo no; fi | cat",
        "yes | cat | head -1 && echo more",
        f"{ENDLESS} | head -1",
        "{ false || test $? = 1; } | cat",
        "false; echo $? | cat",
        "! echo a | grep x",
        r"""echo 'a|b' "c|$(echo ")|" | cat)" d\|e ${x:-f|g} `echo h | cat` $((1|2)) | cat""",
        "echo done if { 2>&1 |\n cat # it's | no stage",
        "while read x; do case $x in (a|b) echo $x | cat;; c|d) ;; esac; done | cat",
        "cat <<'E' | cat\na | b\nE\necho c | cat",
        "(echo a | cat) | (cat | cat)",
    ],
)
def test_a_sound_pipeline_prints_what_the_shell_does(stream, each_shell, mapper):
    expected = subprocess.run([*commands._SHELL, mapper], input=b"a\n", capture_output=True).stdout
    assert stream(b"a\n", mapper, None) == [expected]


def test_bash_syntax_where_sh_is_bash(stream, monkeypatch):
    monkeypatch.setattr(commands, "_SHELL", ["bash", "--posix", "-c"])
    mapper = "function f { cat <<< $1 | cat; }; [[ a =~ a|b ]] && ((1|2)) && f x | cat"
    assert stream(b"a\n", mapper, None) == [b"x\n"]


def test_a_script_in_the_working_folder(mr, tmp_path):
    for name in ("mapper.sh", "cat"):
        (tmp_path / name).write_text("#!/bin/sh\ntr a b\n")
    assert b"chmod +x" in mr("mapper.sh", status=1).stderr
    for name in ("mapper.sh", "cat"):
        (tmp_path / name).chmod(0o755)
    assert mr("cat", "--reducer", "cat | mapper.sh").stdout == b"b\t\n"
    assert mr("cat").stdout == b"a\n"


def test_crlf_ends_a_commands_line(stream):
    crlf = r"""awk '{ printf "%s\r\n", $0 }'"""
    assert stream(b"b\na\t1\n", crlf, None) == [b"b\na\t1\n"]
    assert stream(b"b\na\t1\n", crlf, crlf, crlf) == [b"a\t1\nb\t\n"]
    assert stream(b"a\n", r"printf 'a\r'; sleep 0.05; echo", "cat") == [b"a\t\n"]


def test_bytes_are_decoded_only_on_request(mr):
    data = b"caf\xe9\t1\n"
    assert mr("cat", "--reducer=cat", stdin=data).stdout == data
    assert mr("cat", "--encoding=latin-1", stdin=data).stdout == "café\t1\n".encode()
    assert mr("cat", "--errors=replace", stdin=data).stdout == "caf\ufffd\t1\n".encode()
    for option in ("--encoding=utf-8", "--errors=strict"):
        assert b"UTF-8" in mr("cat", option, stdin=data, status=1).stderr
    assert b"utf-16" in mr("cat", stdin="a\n".encode("utf-16"), status=1).stderr.lower()


def test_lines_pass_through_without_a_mapper():
    assert run_mr("stream", "-", "--reducer=cat", stdin=b"b\t1\na\t2\n").stdout == b"a\t2\nb\t1\n"
    assert b"give a --mapper" in run_mr("stream", "-").stderr


def test_an_endless_line_is_refused(mr):
    assert b"--memory" in mr("cat /dev/zero", "-m", "128M", status=1).stderr


def test_jsonl_makes_a_string_of_each_line(mr, tmp_path):
    data = 'a\t"b"\\\né\x01\n\n'
    expected = data.splitlines()
    printed = mr("cat", "--format", "jsonl", stdin=data.encode()).stdout
    mr("cat", "-o", "out.jsonl", stdin=data.encode())
    assert printed == (tmp_path / "out.jsonl").read_bytes()
    assert list(map(json.loads, printed.splitlines())) == expected


def test_a_field_of_records_is_a_mappers_input(mr):
    options = ("--input-format", "jsonl", "--field", "t")
    assert mr("cat", *options, stdin=b'{"t": "a"}\n{"t": [1]}\n').stdout == b"a\n[1]\n"


@pytest.mark.parametrize(
    "options",
    [["--combiner=cat"], ["--reducers=2"], ["--group-fields=2", "--reducer=cat"], ["--reducer= "]],
)
def test_wrong_usage(mr, options):
    assert options[0].partition("=")[0].encode() in mr("cat", *options, status=2).stderr


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize(
    ("end", "status"), [("exit 0", 0), ("exit 1", 1), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_commands_children_end_with_the_job(tmp_path, workers, end, status):
    (tmp_path / "in").write_text("a\n")
    last = end if isinstance(end, str) else "wait"
    # Like a pipeline, a command that succeeds is not over while a child holds its output open.
    child = "sleep 100 >&- 2>&-" if status == 0 else "sleep 100"
    mapper = f"{child} & touch begun; {last}"
    with started([*MR, "stream", "in", "-j", workers, "--mapper", mapper], cwd=tmp_path) as job:
        wait_until((tmp_path / "begun").exists, "the mapper")
        if last == "wait":
            job.send_signal(end)
        assert job.wait(30) == status
        wait_until(lambda: not processes_of(job), "the end of the child", 30)
