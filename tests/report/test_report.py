"""The report: its figures, its advice, and the page as a browser shows it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from html import unescape

import matplotlib
import pytest
from PIL import Image, ImageColor
from support import run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.engine.job import Job
from mapreduce.engine.metrics import Entry, JobMetrics
from mapreduce.report import plots
from mapreduce.report.advice import advice
from mapreduce.report.page import render
from mapreduce.report.summary import JobSummary
from mapreduce.resources.sizes import format_size

ODD_WORDS = ["<script>alert(1)</script>", "$x$", "$\\frac$", "你好", "{{7*7}}", "&amp;", "<!--"]
ALWAYS = {"timeline", "memory", "phases"}
SHUFFLED = ALWAYS | {"partitions", "largest"}
COUNTED = SHUFFLED | {"top", "ranks"}


class Page:
    def __init__(self, html):
        self.html = html
        self.sections = dict(re.findall(r'<section[^>]* id="(\w+)">(.*?)</section>', html, re.S))
        self.figures = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", html))
        self.advice = unescape(re.search(r'"advice">(.*?)</p>', html)[1])

    def rows(self, section):
        rows = re.findall(r"<tr>(<td.*?)</tr>", self.sections[section], re.S)
        cells = (re.findall(r"<td.*?>(.*?)</td>", row) for row in rows)
        return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in cells]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.html"


@pytest.fixture
def undrawn(monkeypatch):
    """Spare the time that plots take, where only the page's text is looked at."""
    monkeypatch.setattr(plots, "_picture", lambda *_: "data:,")


@pytest.fixture
def reported(path, undrawn):
    def run(job, records, *functions, workers=0, **options):
        job(mr.items(records), *functions, workers=workers, report=path, **options)
        return Page(path.read_text("utf-8"))

    return run


@pytest.fixture
def lengthy(monkeypatch):
    """Have a small job advised as a long one, in which every phase counts."""
    monkeypatch.setattr("mapreduce.report.advice._QUICK_SECONDS", 0)
    monkeypatch.setattr("mapreduce.report.advice._COSTLY", 0)


def by_parity(number):
    mr.counter("<b>seen</b>")
    yield ("even", "odd")[number % 2], number


def how_many(key, values):
    yield key, sum(1 for _ in values)


def test_a_count_shows_its_figures_and_its_top(path, tmp_path, undrawn):
    text = tmp_path / "a.txt"
    text.write_text("".join(f"w{n} " * n for n in range(1, 41)))
    with tiny_buffers():
        stats = mr.wordcount(text, top=3, workers=0, output=tmp_path / "out", report=path).stats
    page = Page(path.read_text("utf-8"))
    assert page.sections.keys() == COUNTED
    assert page.rows("top") == [[f"w{n}", str(n), ""] for n in range(40, 20, -1)]
    assert "40 distinct, 1 seen once" in page.sections["ranks"]
    assert page.figures["read"] == format_size(text.stat().st_size)
    assert page.figures["spilled"] == format_size(stats["shuffle_bytes"])
    assert page.figures["written"] == "21B"
    assert page.rows("phases")[0][:2] == ["map", str(stats["map_tasks"])]


def test_keys_of_any_type_are_one_short_visible_line(reported):
    keys = [(1, "a"), b"\xff", "", "a\nb\x1b\ud800", "x" * 1000]
    records = [key for place, key in enumerate(keys) for _ in range(9 - place)]
    labels = [row[0] for row in reported(mr.count, records, lambda key: key).rows("top")]
    assert labels == ["(1, 'a')", r"b'\xff'", "''", r"a\nb\x1b\ud800", "x" * 60 + "…"]


@pytest.mark.parametrize("sort_values", [False, True])
def test_a_python_job_shows_its_largest_keys_and_counters(reported, sort_values):
    page = reported(mr.run, range(1001), by_parity, how_many, sort_values=sort_values)
    assert page.sections.keys() == SHUFFLED | {"counters"}
    assert [row[:2] for row in page.rows("largest")] == [["even", "501"], ["odd", "500"]]
    assert page.rows("counters") == [["<b>seen</b>", "1,001"]]


def test_a_map_only_job(reported):
    assert reported(mr.run, "abc", lambda letter: [letter]).sections.keys() == ALWAYS


def test_supersteps(reported, lengthy):
    def compute(vertex, messages):
        vertex.send_all(1)

    page = reported(mr.supersteps, [(1, 0, [2]), (2, 0, [1])], compute, max_steps=3)
    assert page.sections.keys() == SHUFFLED
    assert page.figures["supersteps"] == "3"
    assert [row[0] for row in page.rows("phases")] == [
        "map",
        "load",
        "superstep",
        "reduce",
        "driver",
    ]
    assert "combiner" not in page.advice  # each vertex gets one message
    clique = [(key, 0, list(range(100))) for key in range(100)]
    assert "a combiner would" in reported(mr.supersteps, clique, compute, max_steps=3).advice


def test_endless_supersteps_share_entries_and_are_all_counted(path, monkeypatch):
    drawn = []
    monkeypatch.setattr("mapreduce.engine.metrics._MOST_ENTRIES", 10)
    monkeypatch.setattr(plots, "draw", lambda summary: drawn.extend(summary.entries) or {})
    mr.supersteps(mr.items([(1, 0, [])]), lambda *_: None, max_steps=100, workers=1, report=path)
    assert ["superstep", "100"] in [row[:2] for row in Page(path.read_text("utf-8")).rows("phases")]
    assert [entry.phase for entry in drawn[9:]] == ["superstep", "reduce"]


def test_a_stream_with_a_combiner_is_not_told_to_get_one(path):
    commands = ("--mapper=cat", "--combiner=cat", "--reducer=uniq", "-j1")
    done = run_mr("stream", "-", *commands, "--report", path, stdin=b"a\tb\n" * 500)
    assert (done.stdout, done.stderr) == (b"a\tb\n", b"")
    page = Page(path.read_text("utf-8"))
    assert page.rows("largest")[0][:2] == ["a", "500"]
    assert "combiner" not in page.advice


@pytest.mark.parametrize("text", ["", "one"])
def test_the_least_input_is_drawn_whatever_the_callers_style(text, path, tmp_path, recwarn):
    (tmp_path / "a.txt").write_text(text)
    with matplotlib.rc_context({"text.usetex": True}):
        mr.wordcount(tmp_path / "a.txt", report=path)
        assert matplotlib.rcParams["text.usetex"]
    assert Page(path.read_text("utf-8")).figures["records out"] == str(len(text.split()))
    assert [str(w.message) for w in recwarn if w.category is UserWarning] == []


def test_a_missing_library_fails_before_the_job(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(mr.Error, match=r"needs matplotlib.*\[report\]"):
        mr.run(mr.items([1]), lambda _: 1 / 0, report=path, workers=0)
    assert not path.exists()


def test_a_combiner_is_advised_only_where_keys_repeat_without_one(reported, lengthy):
    assert "a combiner would" in reported(mr.run, range(999), by_parity, how_many).advice
    assert "combiner" not in reported(mr.run, range(999), by_parity, combiner=sum).advice
    assert "combiner" not in reported(mr.run, range(999), lambda n: [(n, n)], how_many).advice
    assert (
        "combiner" not in reported(mr.run, range(999), by_parity, how_many, sort_values=True).advice
    )
    few_repeat = reported(mr.run, range(9999), lambda n: [(max(n, 200), n)], how_many)
    assert "combiner" not in few_repeat.advice


def test_a_hot_key_is_named_if_reducing_takes_long(reported, lengthy, monkeypatch):
    def mapper(number):
        yield "<hot>" if number % 10 else str(number), number

    monkeypatch.setattr("mapreduce.report.advice._COSTLY", 1)
    assert "hot key" not in reported(mr.run, range(20_000), mapper, how_many, workers=2).advice
    monkeypatch.setattr("mapreduce.report.advice._COSTLY", 0)
    page = reported(mr.run, range(20_000), mapper, how_many, workers=2)
    assert "the hot key “<hot>” gave one worker 18,000 values" in page.advice
    assert "hot key" not in reported(mr.run, range(20_000), by_parity, how_many, workers=2).advice


def test_more_memory_is_advised_only_when_a_count_fills_its_budget(reported, lengthy, monkeypatch):
    def advised(words, memory):
        return "more memory" in reported(mr.count, words, str, memory=memory).advice

    monkeypatch.setattr("mapreduce.engine.metrics.JobMetrics._own", lambda *_: 100 << 20)
    words = [f"w{n % 500}" for n in range(2000)]
    assert not advised(words, "128M")
    with tiny_buffers(task=1 << 20, piece=1 << 20, fan_in=1000, block=8):
        assert advised(words, "128M")
        assert not advised(words, "10G")
    with tiny_buffers(task=1 << 20, piece=1 << 20, fan_in=1000, block=8, working=1 << 16):
        distinct = reported(mr.count, [f"w{n}" for n in range(3000)], str, memory="128M")
    assert int(distinct.figures["spills"]) > 6 and "more memory" not in distinct.advice


@pytest.mark.parametrize(
    ("phase", "compression", "tasks", "remedy"),
    [
        ("map", ".xz", 2, ".zst is quicker to write than .xz"),
        ("map", ".gz", 2, "nothing stands out"),
        ("pack", ".zst", 2, "nothing stands out"),
        ("pack", "", 2, "nothing stands out"),
        ("write", "", 1, "a faster place for the output"),
        ("map", "", 1, "more of them would not help"),
        ("map", "", 2, "nothing stands out"),
        ("superstep", "", 1, "more of them would not help"),
    ],
)
def test_the_remedy_fits_the_longest_phase(phase, compression, tasks, remedy):
    metrics = JobMetrics(keeps_entries=True)
    metrics.entries = [Entry(1, phase, number, str(number), 0, 9, 9) for number in range(tasks)]
    stats = metrics.stats(1, 10 << 20) | {"seconds": 10, "workers": 2}
    assert remedy in advice(JobSummary(Job(), stats, metrics, compression))


@pytest.mark.parametrize("ran", [0, 1])
def test_reused_tasks_are_shown_beside_those_that_ran(ran):
    metrics = JobMetrics(keeps_entries=True)
    metrics.reused = Counter(map=1200, reduce=2 - ran)
    metrics.entries = [Entry(2, "reduce", 0, "a", 0, 0.2, 9)] * ran
    stats = metrics.stats(5, 0) | {"seconds": 0.3, "workers": 2, "memory": 1 << 30}
    page = Page(render(Job(), stats, metrics, ""))
    assert page.figures["tasks reused"] == f"{1202 - ran:,}"
    assert [row[:3] for row in page.rows("phases")[:2]] == [
        ["map", "0", "1,200"],
        ["reduce", str(ran), str(2 - ran)],
    ]
    assert ("timeline" in page.sections, "ran no task" in page.advice) == (ran, not ran)


@pytest.mark.parametrize(
    ("seconds", "death", "sentence"),
    [
        (10, None, "60% of its 10.00 s reducing; nothing stands out"),
        (100, None, "91% of its 100.00 s outside the tasks"),
        (10, "SIGKILL", "workers that died cost 2.00 s of work, so look into the cause (SIGKILL)"),
    ],
)
def test_the_advice_says_where_the_time_went(seconds, death, sentence):
    metrics = JobMetrics(keeps_entries=True)
    metrics.entries = [
        Entry(1, "map", 0, "a", 0, 2, 9, death=death),
        Entry(1, "map", 1, "b", 0, 3, 9),
        Entry(2, "reduce", 0, "b", 3, 9, 9),
    ]
    stats = {"seconds": seconds, "shuffle_bytes": 0, "memory": 1, "workers": 1}
    assert sentence in advice(JobSummary(Job(), stats, metrics))


def browse(path):
    """Return the page as Chromium has parsed it, and as it has painted it."""
    picture = path.with_suffix(".png")
    command = [
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={path.parent / 'profile'}",
        *("--window-size=1060,1400", f"--screenshot={picture}", "--dump-dom", path.as_uri()),
    ]
    # Its socket goes in TMPDIR, and a test's own is too long a name for one.
    environment = os.environ | {"TMPDIR": "/tmp"}
    done = subprocess.run(command, capture_output=True, timeout=120, check=True, env=environment)
    return Page(done.stdout.decode()), Image.open(picture).convert("RGB")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_words_as_text_and_a_retry_in_the_timeline(path, tmp_path):
    def dying_once(word):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return word

    mr.count(mr.items(ODD_WORDS), dying_once, workers=1, report=path)
    page, picture = browse(path)
    assert page.sections.keys() == COUNTED | {"retries"}
    assert [row[0] for row in page.rows("top")] == sorted(ODD_WORDS)
    assert "<script" not in page.html
    assert set(re.findall(r'(?:src|href)="(\w*)', page.html)) == {"data"}
    assert page.figures["retries"] == "1" and "SIGKILL" in page.rows("retries")[0][2]
    pixels = {colour: count for count, colour in picture.getcolors(1 << 24)}
    assert pixels[ImageColor.getrgb(plots.COLOURS[plots.DIED])] > 100

    if subprocess.check_output(["fc-list", ":lang=zh"]):  # missing glyphs would all look alike
        path.write_text(path.read_text("utf-8").replace("你好", "世界"), "utf-8")
        assert browse(path)[1].tobytes() != picture.tobytes()
