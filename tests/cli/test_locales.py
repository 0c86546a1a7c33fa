"""The same bytes come out in a locale with another encoding, collation, case and decimal point."""

import os
import subprocess

import pytest
from support import as_tsv, count_words, run_mr

TEXT = "Irmak ırmak İz iz ç c d Z a 1,5 1.5 é e\n" * 2
LINES = "".join(f"{word}\t\n" for word in sorted(TEXT.split()))
JOB = """
import locale
def setup(): assert locale.setlocale(locale.LC_ALL, "") == "tr_TR"
def mapper(line): return [(word, 0.25) for word in line.split()]
combiner = sum
"""


@pytest.fixture(scope="module")
def turkish(tmp_path_factory):
    if not os.path.exists("/usr/share/i18n/locales/tr_TR"):
        pytest.skip("needs glibc's locale sources")
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", folder / "tr_TR"], check=True)
    return os.environ | {"LOCPATH": str(folder), "LC_ALL": "tr_TR"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("wordcount in --lower -j1", as_tsv(count_words(TEXT.lower()))),
        ("run job.py in -j2", as_tsv((word, 0.5) for word in sorted(set(TEXT.split())))),
        ("stream words --mapper cat --reducer cat --reducers 3 -m 128M", LINES.encode()),
    ],
    ids=["wordcount", "run", "stream"],
)
def test_the_locale_changes_nothing(tmp_path, turkish, command, expected):
    (tmp_path / "in").write_bytes(TEXT.encode())
    (tmp_path / "words").write_bytes(TEXT.replace(" ", "\n").encode())
    (tmp_path / "job.py").write_text(JOB)
    done = run_mr(*command.split(), cwd=tmp_path, env=turkish)
    assert (done.stdout, done.stderr) == (expected, b"")
