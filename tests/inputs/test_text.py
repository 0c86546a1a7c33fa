"""Plain text: dropping the first lines, and a look at the first records of any source."""

import gzip
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import count_words, run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.kernels.text.lines import is_utf8


@given(
    lines=st.lists(st.text("ab é", max_size=30), max_size=12),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    skipped=st.integers(0, 13),
    suffix=st.sampled_from(["", ".gz"]),
    window=st.integers(1, 64),
)
def test_skip_rows_drops_the_first_lines_of_each_file(
    tmp_path_factory, lines, end, skipped, suffix, window
):
    path = tmp_path_factory.mktemp("text") / f"in{suffix}"
    data = "".join(line + end for line in lines).encode("utf-8-sig")
    path.write_bytes(gzip.compress(data) if suffix else data)
    source, kept = mr.text([path, path], skip_rows=skipped), lines[skipped:] * 2
    with tiny_buffers(window=window, task=window, piece=window):
        assert list(source) == list(mr.run(source, workers=0)) == kept
        assert list(mr.wordcount(source, workers=0)) == count_words(" ".join(kept))


def test_skip_rows_from_the_command_line_and_its_line_numbers():
    assert run_mr("wordcount", "-", "--skip-rows", 1, stdin=b"\xff title\na a").stdout == b"a\t2\n"
    assert b"line 3" in run_mr("wordcount", "-", "--skip-rows", 1, stdin=b"t\na\n\xff").stderr


@pytest.mark.parametrize("pattern", ["(a|aa)+$", "(?:a|aa)+$"])
def test_a_pattern_that_backtracks_without_end_is_refused(tmp_path, pattern):
    (tmp_path / "in").write_text("fine\n" + "a" * 60 + "!\n")
    with pytest.raises(mr.Error, match=r"(?s)backtracks without end.*in, line 2"):
        mr.wordcount(tmp_path / "in", pattern=pattern, workers=0)


def test_stop_words_do_not_switch_off_the_guard_of_the_input(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("in", "stop.txt"):
        (tmp_path / name).write_text("a b")
    for name in ("in", "stop.txt"):
        with pytest.raises(mr.Error, match="also an input"):
            mr.wordcount(tmp_path / "in", stopwords="~/stop.tx?", output=tmp_path / name)
        assert (tmp_path / name).read_text() == "a b"


def test_a_record_that_fails_a_look_is_not_said_to_be_skipped(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n1,2\n3\n")
    with pytest.raises(mr.Error, match="line 4"):
        list(mr.csv(tmp_path / "in.csv"))
    assert not caplog.records


@pytest.mark.parametrize(
    ("source", "text", "records"),
    [
        (mr.text, b"a\nb\n\xff\n", ["a", "b"]),
        (mr.jsonl, b"1\n\n2\n{\n", [1, 2]),
        (mr.csv, b"x,y\n1,2\n3,4\n5\n", [{"x": "1", "y": "2"}, {"x": "3", "y": "4"}]),
    ],
)
def test_head_reads_no_further_and_shows_its_records(tmp_path, source, text, records):
    (tmp_path / "in").write_bytes(text)
    first = source(tmp_path / "in").head(2)
    assert list(first) == list(mr.run(first, workers=1)) == records
    assert repr(records[1]) in repr(first) and "<code>" in first._repr_html_()
    assert list(first.head(1)) == records[:1] and not list(first.head(0))
    with pytest.raises(mr.Error, match="also an input"):
        mr.run(first, output=tmp_path / "in")


def test_head_spans_files_and_knows_their_names(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(f"{name} 1\n{name} 2\n")
    first = mr.text(tmp_path).head(3)
    assert list(mr.run(first, lambda _: [mr.input_path()[-1]], workers=0)) == ["a", "a", "b"]
    assert dict(mr.wordcount(first)) == {"a": 2, "b": 1, "1": 2, "2": 1}


def test_head_of_a_generator_and_of_a_result():
    first = mr.items(itertools.count()).head(3)
    assert "2" in repr(first)
    assert list(mr.run(first, workers=0).head(2)) == [0, 1]


@pytest.mark.parametrize("filler", ["a", "é", "語"])
def test_utf8_is_checked_wherever_a_character_falls_in_a_stride(filler):
    bad = [b"\x80", b"\xc1\xbf", b"\xc3", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xe2\x82"]
    bad += [b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80", b"\xf5\x80\x80\x80", b"\xf0\x9f\x98"]
    good = [character.encode() for character in "\x80\u07ff\u0800\ud7ff\U00010000\U0010ffff"]
    for before in [*range(5), *range(250, 264)]:
        for after in (0, 1, 300):
            for middle in bad + good:
                text = b"a" * before + middle + filler.encode() * after
                assert is_utf8(text) == (middle in good), (before, middle, after)
