"""The command line as a user meets it: help, exit statuses, and a real terminal and notebook."""

import json
import os
import re
import shlex
import subprocess
import sys

import pexpect
import pytest
from jupyter_client.manager import KernelManager
from support import MR, ROOT, run_mr, run_python

import mapreduce
from mapreduce.cli.main import mr

BAR = r"map: +\d+%\|.*?\| \S+/\S+ \[\d\d:\d\d<\d\d:\d\d, +[\d.]+[kMG]?B/s\]"
# It crawls until the test has seen enough, and makes the file `go`.
CRAWLING = """
import os, time
def mapper(line):
    if not os.path.exists("go"):
        time.sleep(0.0002)
    yield "lines", 1
combiner = sum
"""
LINES = 100_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "a.txt").write_text("b a b\n")
    return tmp_path


@pytest.fixture
def crawling(folder):
    (folder / "job.py").write_text(CRAWLING)
    (folder / "long.txt").write_text(("x" * 199 + "\n") * LINES)


def terminal(program, *arguments, columns=80):
    options = {"env": os.environ, "encoding": "utf-8", "timeout": 60}
    return pexpect.spawn(program, list(arguments), dimensions=(24, columns), **options)


def screen_of(printed):
    """Return the lines that a terminal is left with: a carriage return overwrites."""
    lines = []
    for line in printed.split("\r\n"):
        shown = ""
        for stroke in line.split("\r"):
            shown = stroke + shown[len(stroke) :]
        lines.append(shown.rstrip())
    return list(filter(None, lines))


def on_screen(*arguments, **options):
    with terminal(*MR, *arguments, **options) as child:
        printed = child.read()
    assert child.exitstatus == 0, printed
    return screen_of(printed)


def test_version():
    assert run_mr("--version").stdout.decode() == f"mr, version {mapreduce.__version__}\n"


@pytest.mark.parametrize("command", mr.commands)
def test_the_examples_in_the_help_run(command, folder):
    (folder / "shards").mkdir()
    mapreduce.run(mapreduce.items([{"text": "a b c"}]), output="shards/0.jsonl.zst", workers=0)
    (folder / "big.txt").write_text("a b c\n")
    (folder / "book.txt").write_text("Hello, hello!\n")
    helped = run_mr(command, "--help").stdout.decode()
    (folder / "lengths.py").write_text("\n".join(re.findall(r"^    (.*)", helped, re.M)[:3]))
    examples = re.findall(rf"(?<!Usage: )mr ({command} [^`\n]+)", helped)
    assert examples
    for example in examples:
        done = run_mr(*shlex.split(example))
        assert (done.returncode, done.stderr) == (0, b""), example


def test_every_option_has_help_and_is_in_the_manual():
    pages = ("cli", "wordcount", "streaming")
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in pages)
    for command in mr.commands.values():
        for option in (param for param in command.params if param.param_type_name == "option"):
            assert option.help
            assert all(re.search(rf"`{name}[ `]", manual) for name in option.opts), option.opts


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Commands:"),
        ("wordcont a.txt", 2, "No such command 'wordcont'"),
        ("wordcount", 2, "Missing argument 'INPUT...'"),
        ("wordcount a.txt --lowr", 2, "--lower"),
        ("wordcount a.txt --top -1", 2, "'--top': '-1' is not a whole number from 0 up"),
        ("wordcount a.txt --ngrams two", 2, "'--ngrams': 'two' is not a whole number from 1 up"),
        ("wordcount a.txt -m lots", 2, "'lots' is not a size; write one like 512M"),
        ("wordcount a.txt -m 64M", 2, "at least 128M"),
        ("wordcount a.txt -o ''", 2, "output must be a path"),
        ("wordcount a.txt --stats ''", 2, "stats must be a path"),
        ("wordcount a.txt --report .", 2, "report must be a file"),
        ("wordcount a.txt --report job.html.gz", 2, "written uncompressed"),
        ("wordcount a.txt --report a.txt", 2, "also an input"),
        ("wordcount a.txt --lines --ngrams 2", 2, "--lines"),
        ("wordcount a.txt --\x1b[2J", 2, r"--\x1b[2J"),
        ("stream a.txt", 2, "give a --mapper"),
        ("wordcount \x1b[2J.txt", 1, r"\x1b[2J.txt"),
        ("run a.txt job.py", 2, "the job comes before its inputs"),
        ("run gone.py a.txt", 1, "gone.py"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status(arguments, status, message, folder):
    done = run_mr(*shlex.split(arguments))
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr.decode()
    assert b"Traceback" not in done.stderr and b"\x1b" not in done.stderr
    assert os.listdir(folder) == ["a.txt"]


def test_off_a_terminal_there_is_only_data(folder):
    done = run_mr("wordcount", "a.txt", "--stats", "stats.json")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"b\t2\na\t1\n", b"")
    stats = json.loads((folder / "stats.json").read_text())
    assert (stats["input_bytes"], stats["output_records"]) == (6, 2)
    manual = (ROOT / "docs/cli.md").read_text()
    assert [name for name in stats if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("wo", "wordcount"), ("wordcount --low", "--lower"), ("run --format j", "jsonl")],
)
def test_bash_completes(typed, offered, folder):
    (folder / "mr").write_text(f'#!/bin/sh\nexec {shlex.join(MR)} "$@"\n')
    (folder / "mr").chmod(0o755)
    script = f"""
        PATH=$PWD:$PATH
        eval "$(_MR_COMPLETE=bash_source mr)"
        COMP_WORDS=(mr {typed}) COMP_CWORD={len(typed.split())}
        _mr_completion mr; echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == [offered]


def test_a_small_count_loads_nothing_heavy():
    done = run_python("-X", "importtime", "-m", "mapreduce", "wordcount", "a.txt")
    loaded = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    heavy = {"numpy", "tqdm", "regex", "cloudpickle", "msgspec", "matplotlib", "jinja2", "fsspec"}
    assert "click" in loaded and not loaded & heavy
    assert not re.findall(r"mapreduce\.(jobs\.result|kernels\.calls\.emit)", done.stderr.decode())


def test_a_terminal_gets_the_first_rows_with_bars_then_a_summary(folder):
    (folder / "a.txt").write_text("".join(f"w{n} " * n for n in range(1, 26)))
    *rows, rest, summary = on_screen("wordcount", "a.txt", columns=35)
    assert rows == [f"{f'w{n}':3}  {n:2}  " + "█" * n for n in range(25, 5, -1)]
    assert rest == "... and 5 more: use --top N, -o FILE, or a pipe"
    assert re.fullmatch(r"1.2K in, 20 of 25 records out, in .* s \(.*/s\), using .*", summary)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("--top 1", ["b\t2"]),
        ("--format tsv", ["b\t2", "a\t1"]),
        ("-o out.tsv", []),
        ("--order key", ["a  1  " + "█" * 25, "b  2  " + "█" * 50]),
        ("--min-count 3", []),
    ],
)
def test_options_change_what_a_terminal_gets(options, shown):
    assert on_screen("wordcount", "a.txt", "-q", *options.split()) == shown


def test_the_view_lines_up_wide_and_long_words(folder):
    (folder / "a.txt").write_text(f"中文 हिंदी {'x' * 1000}")
    words = [row.partition("1")[0] for row in on_screen("wordcount", "a.txt", "-q")]
    assert words == ["x" * 29 + "...  ", "हिंदी" + " " * 30, "中文" + " " * 30]


def test_the_view_suits_an_ascii_terminal(folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (folder / "a.txt").write_text("é a")
    assert on_screen("wordcount", "a.txt", "-q") == [
        f"{w:4}  1  {'#' * 50}" for w in ("a", r"\xe9")
    ]


@pytest.mark.parametrize("command", ["wordcount", "wordcount --top 9", "stream --mapper cat"])
def test_control_characters_reach_a_terminal_escaped(command, folder):
    (folder / "a.txt").write_text("\x1b]0;title\x07\x9b2J\u202e\n")
    (line,) = on_screen(*command.split(), "a.txt", "-q")
    assert line.startswith(r"\x1b]0;title\x07\x9b2J\u202e")


def test_a_terminal_shows_progress_and_is_left_clean(crawling, folder):
    with terminal(*MR, "run", "job.py", "long.txt", "-j2") as child:
        child.expect(BAR)
        printed = child.before + child.after
        (folder / "go").touch()
        printed += child.read()
    assert "reduce:" in printed
    row, summary = screen_of(printed)
    assert row == f"lines\t{LINES}"
    assert summary.startswith("19.1M in, 1 record out")


def test_ctrl_c_in_a_terminal(crawling):
    with terminal(*MR, "run", "job.py", "long.txt", "-j2") as child:
        child.expect(BAR)
        child.sendintr()
        printed = child.read()
    assert child.exitstatus == 130
    assert "Traceback" not in printed


def test_progress_names_the_superstep_and_its_active_vertices(capsys, monkeypatch):
    def compute(vertex, messages):
        if vertex.key or vertex.superstep == 2:
            vertex.halt()

    graph = mapreduce.items([(key, 0, []) for key in range(1200)])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    mapreduce.supersteps(graph, compute, workers=0, progress=True)
    shown = capsys.readouterr().err
    assert "superstep 1, 1,200 active:" in shown and "superstep 2, 1 active:" in shown


@pytest.fixture
def notebook(folder, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    manager = KernelManager(ip="127.0.0.1", connection_file=str(folder / "kernel.json"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(60)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_notebook_shows_progress_and_the_result(crawling, notebook, folder):
    outputs = []

    def watch(message):
        outputs.append(message["content"])
        if re.search(BAR, message["content"].get("text", "")):
            (folder / "go").touch()

    cell = f"{CRAWLING}\nimport mapreduce as mr\nmr.run('long.txt', mapper, combiner=sum)"
    reply = notebook.execute_interactive(cell, output_hook=watch, timeout=120)
    assert reply["content"]["status"] == "ok", reply["content"]
    assert (folder / "go").exists()
    assert screen_of("".join(output.get("text", "") for output in outputs)) == []
    (result,) = (output["data"] for output in outputs if "data" in output)
    assert str(LINES) in result["text/html"]


def test_a_silent_status_of_1_is_told_the_remedy(folder):
    done = run_mr("stream", "a.txt", "--mapper", "false")
    assert done.returncode == 1
    remedy = re.search("write: (.*)", done.stderr.decode())[1].replace("COMMAND", "false")
    assert run_mr("stream", "a.txt", "--mapper", remedy).returncode == 0
