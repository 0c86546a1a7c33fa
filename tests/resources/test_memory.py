"""Every kind of job stays within its budget, as measured from outside."""

import gzip
import json
import random
import re
import sys
import tracemalloc

import numpy
import pyarrow.parquet
import pytest
from support import run_mr

import mapreduce as mr
from checks import watching, workloads
from mapreduce.resources.sizes import MIB, parse_size
from mapreduce.storage import names

LEAST = "128M"


@pytest.fixture(scope="module")
def ids(tmp_path_factory):
    """So many distinct words that every job spills under the least budget."""
    return workloads.words(tmp_path_factory.mktemp("ids"), "unique", 24 * MIB)


def test_word_count(ids):
    ids.run(LEAST)


def test_more_workers_than_the_budget_affords(ids):
    ids._replace(command=[*ids.command, "-j", 64]).run(LEAST)


def test_input_many_times_the_budget_leaves_no_pages_mapped(tmp_path):
    few = workloads.words(tmp_path, "few", 150 * MIB)
    workloads.repeated(few, 4).run(LEAST)


def test_compressed_input(tmp_path):
    few = workloads.repeated(workloads.words(tmp_path, "few", MIB), 200)
    (tmp_path / "text.gz").write_bytes(gzip.compress((tmp_path / "text").read_bytes(), 1) * 200)
    few._replace(command=[*few.command[:-200], "text.gz"]).run(LEAST)


@pytest.mark.parametrize(
    ("space", "options", "word"),
    [(" ", ["--pattern=(?i)ab", "--ngrams=2"], "ab ab"), (",", [r"--pattern=\w+\b"], "ab")],
    ids=["in a line", "between spaces"],
)
def test_a_million_matches_in_one_record(tmp_path, space, options, word):
    matches = 1_300_000
    count = workloads.listed_words(tmp_path, [f"ab{space}".encode() * matches])
    count.answer.write_text(f"{word}\t{matches - word.count(' ')}\n")
    count._replace(command=[*count.command, *options]).run(LEAST)


LONG, PREFIXES = "b" * 100_000, "DELTA_BYTE_ARRAY"


@pytest.mark.parametrize(
    ("short", "long", "options"),
    [
        (["a"] * 10_000, [LONG] * 3000, {}),
        (["a"] * 1_200_500, [LONG] * 3000, {"use_dictionary": False, "write_batch_size": 8}),
        (["a"] * 10_000, [LONG] * 3000, {"use_dictionary": False, "column_encoding": PREFIXES}),
        ([["a"]] * 10_000, [[LONG] * 10] * 300, {}),
    ],
    ids=["dictionary", "plain", "prefixes", "lists"],
)
def test_parquet_values_that_suddenly_grow(tmp_path, short, long, options):
    table = pyarrow.table({"t": short + long})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet", len(table), **options)
    count = workloads.listed_words(tmp_path, [])
    count.answer.write_text(f"a\t{len(short)}\n{LONG}\t3000\n")
    count._replace(command=[*count.command[:-1], "t.parquet", "--field=t"]).run("256M")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_parquet_lists_that_suddenly_get_long(tmp_path, version):
    lengths = [1] * 10_000 + [130_000] * 300
    offsets = numpy.cumsum([0, *lengths], dtype="int32")
    table = pyarrow.table(
        {"t": pyarrow.ListArray.from_arrays(offsets, numpy.zeros(offsets[-1], int))}
    )
    options = {"use_dictionary": False, "data_page_version": version}
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet", **options)
    script = """
counts = mr.count(mr.parquet("t.parquet", field="t"), lambda row: [len(row)], memory="256M")
assert list(counts) == [(1, 10_000), (130_000, 300)]
"""
    assert peak_of(script, tmp_path) <= 256 * MIB


@pytest.mark.parametrize("job", ["count", "python_sum", "group"])
def test_python_jobs(ids, job):
    workloads.in_python(job, ids).run(LEAST)


def test_a_map_only_job(tmp_path):
    text = tmp_path / workloads.TEXT
    text.write_bytes((b"x" * 9999 + b"\n") * 15_000)
    workloads.in_python("copy", workloads.Workload([], 0, text)).run(LEAST)


@pytest.mark.parametrize(
    ("output", "options", "memory"),
    [
        ("out.csv.gz/", ["--overwrite"], LEAST),
        ("out.csv/", ["--partition-by=count"], LEAST),
        ("out.parquet", [], "256M"),
    ],
)
def test_tables_as_output(ids, tmp_path, output, options, memory):
    if "--overwrite" in options:
        mr.run(mr.items([{"old": 1}]), output=f"{tmp_path}/{output}", workers=0)
    command = [*ids.command, *options, "-o", f"{tmp_path}/{output}", "-m", memory]
    assert watching.measure(command, cwd=ids.answer.parent).memory <= parse_size(memory)
    if "parquet" in output:
        words = pyarrow.parquet.read_table(tmp_path / output)["word"].to_pylist()
    else:
        parts = sorted((tmp_path / output).rglob("part-*"))
        tables = (watching.read_output(part).decode().splitlines()[1:] for part in parts)
        words = [row.partition(",")[0] for rows in tables for row in rows]
    rows = [line.split() for line in ids.answer.read_text().splitlines()]
    if "--partition-by=count" in options:
        rows.sort(key=lambda row: row[1])  # as the folders' names are
    assert words == [word for word, _ in rows]


def test_commands(ids):
    workloads.streamed(ids).run(LEAST)


def test_supersteps(tmp_path):
    workloads.graph(tmp_path, 4 * MIB).run(LEAST)


@pytest.mark.parametrize("reading", ["all", "sorted", "first"])
def test_one_key_with_more_values_than_fit(tmp_path, reading):
    workloads.hot_key(tmp_path, 160 * MIB, reading, value_size=4000).run(LEAST)


@pytest.mark.parametrize("job", ["wordcount", "count", "group", "copy", "stream"])
def test_records_of_16_mib_fit_in_512m(tmp_path, job):
    words = [letter * (16 * MIB) for letter in (b"a", b"b", b"c")]
    count = workloads.listed_words(tmp_path, words)
    if job == "stream":
        command = [*count.command[:-2], "stream", "text", "--mapper", "cat", "--reducer", "cut -f1"]
        count = count._replace(command=command)
    elif job != "wordcount":
        count = workloads.in_python(job, count)
    if job in ("copy", "stream"):
        count = count._replace(answer=tmp_path / workloads.TEXT)
    count.run("512M")


@pytest.mark.parametrize(
    "job",
    [["wordcount"], ["wordcount", "--lines"], ["wordcount", "--ngrams=2"], ["run", "job.py"]],
    ids=" ".join,
)
def test_an_oversized_record_is_refused_with_a_budget_that_does(tmp_path, job):
    (tmp_path / "in").write_bytes(b"small\n" + b"x" * (12 * MIB) + b"\n")
    (tmp_path / "job.py").write_text("def mapper(line): yield len(line)")
    refused = run_mr(*job, "in", "-m", LEAST, cwd=tmp_path)
    assert refused.returncode == 1
    assert re.search(rb"\bin, (line 2|byte 6)", refused.stderr), refused.stderr
    (needed,) = re.findall(r"--memory (\w+)", refused.stderr.decode())
    done = run_mr(*job, "in", "-m", needed, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def peak_of(script, folder):
    command = [sys.executable, "-c", f"import mapreduce as mr\n{script}"]
    return watching.measure(command, cwd=folder).memory


def test_a_record_that_swells_is_gone_before_the_next_is_parsed(tmp_path):
    (tmp_path / "in").write_text(f"{json.dumps([[[]]] * 100_000)}\n" * 3)
    source = mr.jsonl(tmp_path / "in")
    tracemalloc.start()
    try:
        next(iter(source))
        one = tracemalloc.get_traced_memory()[1]
        counts = mr.count(source, lambda _: ["a"], workers=0, memory="256M")
        assert list(counts) == [("a", 3)]
        assert tracemalloc.get_traced_memory()[1] < 1.7 * one
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["in.jsonl", "in.jsonl.gz"])
@pytest.mark.parametrize("job", ["count(SOURCE, len", "wordcount(SOURCE"])
def test_json_that_swells_too_much_is_refused(tmp_path, job, name):
    lines = b"[]\n" + (b"[" + b"[[]]," * 3_000_000 + b"[]]\n") * 4
    (tmp_path / name).write_bytes(gzip.compress(lines, 1) if name.endswith("gz") else lines)
    script = f"""
try:
    mr.{job.replace("SOURCE", f"mr.jsonl({name!r})")}, memory="512M")
except mr.Error as error:
    open("error", "w").write(str(error))
"""
    assert peak_of(script, tmp_path) <= 512 * MIB
    assert re.search(
        r"parsed.*--memory [48]G or more\nat .*line [2-5]", (tmp_path / "error").read_text()
    )


def test_workers_take_turns_at_records_that_swell(tmp_path):
    (tmp_path / "in").write_text(f"{json.dumps([[[]]] * 380_000)}\n" * 9)
    script = """
import os, time
def alone(record):
    os.mkdir("turn")
    time.sleep(0.05)
    os.rmdir("turn")
    yield len(record)
assert list(mr.run(mr.jsonl("in"), alone, memory="512M", workers=8)) == [380_000] * 9
"""
    assert peak_of(script, tmp_path) <= 512 * MIB


@pytest.mark.parametrize("job", ["count", "copy", "pattern"])
def test_lines_of_16_mib_with_an_emoji_fit_in_512m(tmp_path, job):
    words = [f"{n}{'x' * (16 * MIB - 8)}😀".encode() for n in range(6)]
    count = workloads.listed_words(tmp_path, words)
    if job == "pattern":
        count._replace(command=[*count.command, r"--pattern=(?i)^\S+", "-j8"]).run("512M")
        return
    script = {"count": "mr.count('text', lambda line: [line]", "copy": "mr.run('text'"}[job]
    script = f"assert len({script}, memory='512M', workers=8)) == 6"
    assert peak_of(script, tmp_path) <= 512 * MIB


def test_one_column_of_a_very_wide_table(tmp_path):
    columns = range(300_000)
    header, row = ",".join(f"c{n}" for n in columns), ",".join(f"{n % 97}" for n in columns)
    (tmp_path / "t.csv").write_text(f"{header}\n" + f"{row}\n" * 20)
    count = workloads.listed_words(tmp_path, [])
    count.answer.write_text("5\t20\n")
    count._replace(command=[*count.command[:-1], "t.csv", "--field=c5", "-j2"]).run("160M")


WIDE = "x" * (4 * MIB - 8) + "😀"  # four bytes a character as a `str`


def test_commands_on_long_lines_with_an_emoji(tmp_path):
    lines = [f"{number:02}{WIDE}" for number in range(12)]
    count = workloads.listed_words(tmp_path, [line.encode() for line in lines])
    count.answer.write_bytes("".join(f'"{line}\\t"\n' for line in lines).encode())
    options = ["--mapper=cat", "--reducer=cat", "--format=jsonl", "-j2"]
    count._replace(command=[*count.command[:-2], "stream", "text", *options]).run("144M")


def test_lowering_long_words_with_an_emoji(tmp_path):
    count = workloads.listed_words(tmp_path, [f"{n:02}{WIDE}".encode() for n in range(12)])
    count._replace(command=[*count.command, "--lower", "-j2"]).run("144M")


def test_showing_a_result_of_large_records(tmp_path):
    (tmp_path / "in").write_bytes(f"{WIDE}\n".encode() * 10)
    script = "result = mr.run('in', memory='128M'); repr(result); result._repr_html_()"
    assert peak_of(script, tmp_path) <= 128 * MIB


def test_counters_are_not_kept_for_each_task(tmp_path):
    script = """
def keys(_):
    for number in range(1000):
        mr.counter(f"{number:02000}")
result = mr.count([mr.items([0]) for _ in range(80)], keys, memory="128M")
assert list(result.counters.values()) == [80] * 1000
"""
    assert peak_of(script, tmp_path) <= 128 * MIB


def test_file_names_are_sorted_in_less_memory_than_they_take(monkeypatch):
    monkeypatch.setattr(names, "_RUN", 3000)
    rng = random.Random(0)
    given = [f"crawl{rng.choice('/-.é')}page-\udcff{rng.randrange(30_000)}" for _ in range(40_000)]
    expected = sorted(set(given), key=lambda name: name.split("/"))
    tracemalloc.start()
    try:
        assert all(a == b for a, b in zip(names.in_order(given), expected, strict=True))
        assert tracemalloc.get_traced_memory()[1] < sum(map(sys.getsizeof, given)) / 2
    finally:
        tracemalloc.stop()


def test_a_report_on_large_words(tmp_path):
    count = workloads.listed_words(tmp_path, [bytes([97 + n]) * (3 * MIB) for n in range(20)])
    count._replace(command=[*count.command, "--report", "report.html"]).run(LEAST)
    assert "too long to show" in (tmp_path / "report.html").read_text()


def test_an_endless_record_is_refused():
    with pytest.raises(mr.Error, match="over the limit of 1G\nat /dev/zero, line 1"):
        mr.wordcount("/dev/zero", memory=LEAST)


def test_an_oversized_value_is_refused_with_its_place(tmp_path):
    (tmp_path / "in").write_text("1\n20000000\n")
    with pytest.raises(mr.Error, match=r"(?s)needs --memory.*in, line 2"):
        mr.run(tmp_path / "in", lambda n: [(0, bytes(int(n)))], lambda *_: None, memory=LEAST)


KEYS = 200_000  # too many for quadratic work to end before the test's deadline


@pytest.mark.parametrize("combiner", [sum, lambda values: sum(values)], ids=["native", "python"])
@pytest.mark.parametrize(
    "key_of",
    [
        lambda number: number * (2**61 - 1),
        lambda number: number << 32,
        lambda number: f"{'prefix' * 30}{number:06}",
    ],
    ids=["one hash()", "like low bits", "like starts"],
)
def test_keys_that_are_built_to_collide(key_of, combiner):
    def mapper(_):
        return ((key_of(number), number) for number in reversed(range(KEYS)))

    result = mr.run(mr.items([None]), mapper, combiner=combiner, workers=0)
    assert list(result) == [(key_of(number), number) for number in range(KEYS)]
