"""Plain text: dropping the first lines, and a look at the first records of any source."""

import gzip

from hypothesis import given
from hypothesis import strategies as st
from support import count_words, run_mr, tiny_buffers

import mapreduce as mr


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
