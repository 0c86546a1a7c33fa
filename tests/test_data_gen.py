"""The generator, through its command line."""

import json
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest
from click.testing import CliRunner
from support import ROOT, run_python

from data_gen.__main__ import main

SCRIPTS = ["latin", "cyrillic", "chinese", "devanagari"]
WORD_KINDS = ["few", "zipf", "unique"]
RECORD_KINDS = ["log", "documents", "events", "users", "orders", "sort", "urls"]


def attempt(arguments, *more):
    return CliRunner().invoke(main, [*arguments.split(), *map(str, more)], catch_exceptions=False)


def generate(arguments, *more):
    done = attempt(arguments, *more)
    assert (done.exit_code, done.stderr) == (0, "")
    return done.stdout_bytes.decode()


@pytest.mark.parametrize("kind", [*WORD_KINDS, *RECORD_KINDS, "graph"])
def test_the_seed_decides_the_bytes(kind):
    first, again, other = (generate(f"{kind} --size 50K --seed {seed}") for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("kind", [*WORD_KINDS, *RECORD_KINDS])
def test_output_is_whole_lines_just_within_the_size(kind):
    text = generate(f"{kind} --size 1M")
    assert 2**20 - 2000 < len(text.encode()) <= 2**20
    assert text.endswith("\n")


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"{kind} --size {size}" for kind in WORD_KINDS for size in ("0", "20", "2M")),
        *(f"zipf --size 1M --script {script}" for script in SCRIPTS),
        "zipf --size 1M --skew 0 --vocabulary 1",
        "zipf --size 1M --skew 1.5",
    ],
)
def test_expected_counts_are_those_of_the_text(arguments, tmp_path):
    expected = tmp_path / "expected.tsv"
    text = generate(arguments, "--expected", expected)
    rows = sorted(Counter(text.split()).items(), key=lambda row: (-row[1], row[0]))
    assert expected.read_bytes().decode() == "".join(f"{word}\t{n}\n" for word, n in rows)
    assert unicodedata.is_normalized("NFC", text)


@pytest.mark.parametrize("spare", [0, 1, 13])
def test_text_that_ends_with_a_block_still_ends_its_line(spare):
    size = 13 * 2**16 + spare
    text = generate(f"unique --size {size}")
    assert len(text) == size - size % 13
    assert text.endswith("\n")


@pytest.mark.parametrize("script", SCRIPTS)
def test_no_two_ranks_share_a_spelling(script):
    text = generate(f"zipf --size 10M --skew 0 --vocabulary 20000 --script {script}")
    assert len(set(text.split())) == 20_000


def test_few_has_eight_words_on_lines_of_ten_megabytes():
    first, _rest = generate("few --size 11M").splitlines()
    assert len(first) == pytest.approx(10**7, rel=0.01)
    assert len(set(first.split())) == 8


def test_three_quarters_of_the_unique_ids_are_distinct():
    ids = generate("unique --size 2M").split()
    assert len(set(ids)) / len(ids) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("skew", [0.8, 1, 1.3])
def test_frequencies_fall_with_the_skew(skew):
    counts = Counter(generate(f"zipf --size 8M --skew {skew}").split()).most_common(200)
    assert counts[19][1] / counts[199][1] == pytest.approx(10**skew, rel=0.15)


def test_some_documents_repeat_a_text():
    documents = [json.loads(line) for line in generate("documents --size 1M").splitlines()]
    assert [document["id"] for document in documents] == list(range(len(documents)))
    assert 0.8 < len({document["text"] for document in documents}) / len(documents) < 0.95


def test_the_graph_is_closed_with_hubs_and_dangling_vertices():
    rows = [line.split() for line in generate("graph --size 500K").splitlines()]
    in_degrees = Counter(edge.partition(":")[0] for _, *edges in rows for edge in edges)
    assert [int(vertex) for vertex, *_ in rows] == list(range(len(rows)))
    assert set(in_degrees) <= {vertex for vertex, *_ in rows}
    assert max(in_degrees.values()) > 20 * in_degrees.total() / len(rows)
    assert any(not edges for _, *edges in rows)


def test_a_file_gets_the_same_bytes_as_stdout(tmp_path):
    assert generate("zipf --size 10K -o", tmp_path / "text") == ""
    assert (tmp_path / "text").read_text() == generate("zipf --size 10K")


def test_another_process_makes_the_same_bytes():
    done = run_python("-m", "data_gen", "documents", "--size=50K", cwd=ROOT)
    assert done.stdout.decode() == generate("documents --size 50K")


@pytest.mark.parametrize("kind", ["zipf", "log"])
def test_a_closed_pipe_ends_it_quietly(kind):
    command = [sys.executable, "-m", "data_gen", kind, "--size", "100G"]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("zipf --size lots", 2, "not a size"),
        ("zipff --size 1K", 2, "is not one of"),
        ("log --size 1K --expected new", 2, "word kinds"),
        ("zipf --size 1K --expected ./old", 2, "a file of its own"),
        ("zipf --size 1K --expected missing/new", 1, "cannot write missing/new"),
    ],
)
def test_a_slip_is_explained_and_touches_no_file(
    arguments, status, complaint, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").write_text("kept")
    done = attempt(f"-o old {arguments}")
    assert done.exit_code == status
    assert complaint in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["zipf --size 1K", "zipf --size 1M --expected -"])
def test_a_full_disk_is_a_short_error(arguments):
    done = attempt(f"{arguments} -o /dev/full")
    assert done.exit_code == 1
    assert done.stderr == "Error: cannot write /dev/full: No space left on device\n"
