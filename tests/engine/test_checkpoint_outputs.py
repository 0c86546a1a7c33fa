"""A checkpoint holds a job's records, whichever output they were first written to."""

import pytest
from support import run_mr


@pytest.mark.parametrize(
    "first", ["out.csv", "out.tsv.gz", "out.jsonl/ --header=key,value --partition-by=key"]
)
def test_a_commands_lines_are_reused_for_another_output(tmp_path, first):
    (tmp_path / "in").write_bytes(lines := b"a\t1\nb\t2\n")
    job = ["stream", "in", "--reducer=cat", "--checkpoint=ck", "--workers=0"]
    assert run_mr(*job, "-o", *first.split(), cwd=tmp_path).returncode == 0
    again = run_mr(*job, cwd=tmp_path)
    assert again.stdout == lines and b"reused" in again.stderr
