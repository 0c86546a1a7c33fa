"""Files as people keep them: ordinary variations change nothing, and faults are named."""

import csv
import gzip
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy
import pyarrow
import pyarrow.parquet
import pytest
import regex
from faults import is_first_time
from support import MR, as_tsv, count_words, run_mr, run_python, tiny_buffers

import mapreduce as mr
from mapreduce.inputs.formats.parquet import pages
from mapreduce.inputs.formats.parquet import reader as columns

COUNTS = [("b", 2), ("a", 1), ("é", 1)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    Path(name).write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return name


def write_parquet(name, columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), name, **options)
    return name


def failure(*arguments, **options):
    with pytest.raises(mr.Error) as caught:
        mr.wordcount(*arguments, **options)
    return str(caught.value)


def test_folders_are_read_in_name_order_without_hidden_names():
    for name in ["d/b", "d/a/z", "d/a.txt", "d/.x", "d/.git/y", "d/_SUCCESS", "d/c/e/f"]:
        write(name, name)
    os.symlink("..", "d/c/loop")
    assert list(mr.text("d")) == ["d/a/z", "d/a.txt", "d/b", "d/c/e/f"]
    os.unlink("d/c/loop")
    assert list(mr.text("d/**")) == list(mr.text("d/*")) == list(mr.text("d/"))
    assert list(mr.text(["d/b", Path("d/.x"), "d/b"])) == ["d/b", "d/.x", "d/b"]


@pytest.mark.parametrize("folder", ["with space", "data [2024]", "данные 数据", "what?", "\udcff"])
def test_any_name_will_do(folder):
    path = write(f"{folder}/{folder}.txt", "a b b é")
    for name in path, folder, f"{folder}/*.txt":
        assert list(mr.wordcount(name)) == COUNTS


@pytest.mark.parametrize("name", ["missing.txt", "*.none", "empty"])
def test_a_missing_input_fails_before_work_starts(name):
    os.mkdir("empty")
    with pytest.raises(mr.Error) as caught:
        mr.run([write("a.txt", "a"), name], lambda line: os.mkdir("began"), workers=0)
    assert name in str(caught.value)
    assert not os.path.exists("began")


def test_each_file_loses_its_bom_and_no_word_spans_two():
    contents = {"1.txt": "\ufeffa b", "2.txt.gz": "\ufeffb", "3": "\ufeff", "4": "", "5": "\ufeffé"}
    assert list(mr.wordcount([write(*item) for item in contents.items()])) == COUNTS


def test_many_small_files_share_tasks():
    for number in range(300):
        write(f"d/{number}", f"w{number % 7}")
    with tiny_buffers(window=4096, task=1 << 20, piece=1 << 20):
        result = mr.wordcount("d", workers=2)
    assert list(result) == count_words(" ".join(f"w{number % 7}" for number in range(300)))
    assert result.stats["map_tasks"] < 10


@pytest.mark.parametrize(
    "command",
    [
        'cat a.txt | "$@" -',
        '"$@" - < a.txt',
        'cat a.txt | "$@" /dev/stdin',
        '"$@" <(cat a.txt)',
        'mkfifo pipe; cat a.txt > pipe & "$@" pipe',
        'cat a.csv | "$@" - --input-format csv --field t',
    ],
)
def test_pipes_are_read(command):
    write("a.txt", "\ufeffa b\nb é")
    write("a.csv", 'n,t\n1,"a b\nb"\n2,é')
    done = subprocess.run(["bash", "-c", command, "", *MR, "wordcount"], capture_output=True)
    assert (done.stdout, done.stderr) == (as_tsv(COUNTS), b"")


@pytest.mark.skipif(not os.path.exists("/proc/version"), reason="needs /proc")
def test_a_file_that_claims_to_be_empty_is_read():
    assert list(mr.wordcount("/proc/version")) == count_words(Path("/proc/version").read_text())


@pytest.mark.parametrize(("field", "utf8_mode"), [("é", ""), ("t", "0")])
def test_an_ascii_locale_changes_nothing(field, utf8_mode):
    write("é/é.csv", f"n,{field}\n1,a b b é\n")
    locale = {"LC_ALL": "C", "PYTHONUTF8": utf8_mode}
    done = run_mr("wordcount", "é", "--field", field, env=os.environ | locale)
    assert (done.stdout, done.stderr) == (as_tsv(COUNTS), b"")


VARIATIONS = {
    "clean.csv": "n,t\n1,a b\n2,b é\n",
    "bom.CSV": "\ufefft,n\r\na b,1\r\nb é,2",
    "quoted-bom.csv.GZ": '\ufeff"t","n"\r"a\rb",1\r"b é",2\r',
    "semicolons.csv": "n;t\n1,5;a b\n2,5;b é\n",
    "tabs.csv": "n\tt\n1\ta b\n2\tb é\n",
    "commas-in-a-name.tsv": "x, y, z\tt\n1\ta b\n2\tb é\n",
    "excels-note.csv": "sep=|\nn|t\n1|a b\n2|b é\n",
    "empty-rows.csv": '\n,\nn,t\n\n1,a b\n,\n"",""\n  \n2,b é\n3,\n\n',
    "title.csv": 'Sales, "2024",,\n\nas of May\nn;t\n1;a b\n2;b é\n',
    "unnamed-columns.csv": ",t,,\n1,a b,,\n2,b é,,\n",
    "spaced-header.csv": "n, t \n1, a b\n2, b é\n",
    "one-column.csv": "t\na b\n\nb é\n",
    "clean.jsonl": '{"t": "a b"}\n{"t": "b \\u00e9"}\n',
    "bom.NDJSON": '\ufeff{"t": "a b"}\r\n\r\n  \r\n{"t": "b é"}',
    "nulls.json.gz": '{"t": null}\r{"t": ["a", "b"], "x": NaN}\r{"t": "b\\né"}\r',
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_counts_like_a_clean_file(name):
    assert list(mr.wordcount(write(name, VARIATIONS[name]), field="t")) == COUNTS


def test_workers_read_a_folder_of_all_formats():
    for name, content in VARIATIONS.items():
        write(f"d/{name}", content)
    write_parquet("d/a.PARQUET", {"t": ["a b", None, "b é"]}, row_group_size=1)
    with tiny_buffers(working=1 << 30, window=8):
        result = mr.wordcount("d", field="t", workers=2)
    assert list(result) == [(word, count * (len(VARIATIONS) + 1)) for word, count in COUNTS]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_one_csv_file_feeds_every_worker_and_keeps_its_places(name):
    rows = "".join(f'{number},"x\r\n{number}"\n' for number in range(400))
    source = mr.csv(write(name, "\ufeffn,t\n" + rows))
    with tiny_buffers():
        result = mr.run(source, lambda row: [row], workers=2)
        assert list(result) == [{"n": f"{n}", "t": f"x\r\n{n}"} for n in range(400)]
        assert result.stats["map_tasks"] > 1
        assert "line 802" in failure(write(name, f"n,t\n{rows}1,2,3\n"), field="t", workers=2)


def test_a_plain_csv_file_is_shared_and_retried_without_a_copy(tmp_path, scratch):
    def keys(_):
        if is_first_time(tmp_path / "died"):
            os.kill(os.getpid(), signal.SIGKILL)
        return any(b"unique" in file.read_bytes() for file in scratch.glob("*/*/*"))

    source = mr.csv(write("a.csv", "t\n" + "unique\n" * 200))
    with tiny_buffers():
        result = mr.count(source, keys, workers=2, scratch=scratch)
    assert list(result) == [(False, 200)]
    assert result.stats["retries"] == 1 and result.stats["map_tasks"] > 1


def test_long_fields_leave_the_programs_own_csv_limit_alone():
    write("a.csv", f'n,t\n1,"{"ab " * 400_000}"\n')
    assert list(mr.wordcount("a.csv", field="t")) == [("ab", 400_000)]
    assert [len(row["t"]) for row in mr.csv("a.csv")] == [1_200_000]
    assert csv.field_size_limit() == 128 * 1024


def test_columns_of_text_are_read_without_pandas():
    write("a.csv", "n,t\n1,\n2,a\n")
    write_parquet("a.parquet", {"t": ["a", None]})
    script = """
import sys, mapreduce as mr
print(list(mr.wordcount("a.csv", field="t", workers=0)), "pyarrow" in sys.modules)
print(list(mr.wordcount("a.parquet", field="t", workers=0)), "pandas" in sys.modules)
"""
    assert run_python("-c", script).stdout == b"[('a', 1)] False\n[('a', 1)] False\n"


def test_without_a_field_a_title_needs_skip_rows():
    for title in "Report\nn,t\n1,a\n", "Report\nn;t\n1;a\n", "Report,,\nn,t,u\n1,a,b\n":
        with pytest.raises(mr.Error, match="skip_rows"):
            list(mr.csv(write("a.csv", title)))
        assert [row["t"] for row in mr.csv("a.csv", skip_rows=1)] == ["a"]


def test_a_value_that_is_taken_for_the_header_gets_a_warning(caplog):
    assert list(mr.csv(write("a.csv", "n,u\n1,t\n2,b\n"), field="t")) == ["b"]
    assert "a.csv, line 2 is taken for the header" in caplog.text


def test_the_delimiter_can_be_given():
    assert list(mr.csv(write("a.csv", "a,b;c\n1,2;3"), delimiter=";")) == [{"a,b": "1,2", "c": "3"}]
    with pytest.raises(mr.Error, match="could be ',' or ';'"):
        list(mr.csv("a.csv"))


FAULTS = {
    "wide.csv": ('n,t\n1,"a\nb"\n2,b,c\n', "line 4: the header has 2 fields, this row 3"),
    "narrow.csv.gz": ("n,t\n1,a\n2\n", "line 3: the header has 2 fields, this row 1"),
    "unclosed.csv": ('n,t\n1,a\n2,"b\n3,c\n', "line 3: a quote is not closed"),
    "unclosed-last.csv": ('n,t\n1,"a', "line 2: a quote is not closed"),
    "closed-late.csv": ('n,t\n1,"a\n2,"b"\n', "line 2: a quote is not closed"),
    "stray.csv": ('n,t\n1,"a" b\n', "line 2: a quote is not closed, or is misplaced"),
    "header.csv": ('"n,t\n1,a\n', "line 1: a quote in the header"),
    "repeated.csv": ("t,n,t\n1,2,3\n", "line 1: the column name 't' is repeated"),
    "missing.csv": ("n,u\n1,a\n", "line 1: there is no field 't'; the fields are: 'n', 'u'"),
    "latin.csv": (b"n,t\n1,a\n\xe9,b\n", "line 3: byte 8 (0xe9) is not valid UTF-8"),
    "broken.jsonl": ('{"t": "a"}\n\n{"t": "b\n', "line 3: not JSON"),
    "pretty.json": ('{\n"t": "a"\n}\n', "line 1: not JSON"),
    "pretty-array.json": ('[\n {"t": "a"}\n]\n', "jq -c '.[]'"),
    "workbook.csv": (b"PK\x03\x04\x14\0\xff", "line 1: this looks like a zip archive"),
    "columns.jsonl": (b"PAR1\x15\x04\xff", "line 1: this looks like Parquet"),
    "array.json": ('[{"t": "a"}]', "line 1: an array has no fields"),
    "missing.jsonl": ('{"t": ""}\n{"u": 1}', "line 2: there is no field 't'; the fields are: 'u'"),
    "latin.jsonl": (b'{"t": "a", "u": "\xe9"}', "line 1: byte 17 (0xe9) is not valid UTF-8"),
    "object.jsonl": ('{"t": {"u": "a"}}', "name the --field that holds the text, one of ['u']"),
    "surrogate.jsonl": ('{"t": "\\ud800"}', "pass --errors replace"),
    "text.parquet": ("n,t\n1,a\n", "is damaged, or is not Parquet"),
    "a.parquet.gz": ("", "must be a plain file"),
    "unknown.dat": ("n,t\n", "give --input-format"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_place(name):
    content, message = FAULTS[name]
    error = failure(write(name, content), field="t")
    assert name in error
    assert message in error


def test_an_unclosed_quote_in_a_large_file_fails_within_the_budget():
    write("a.csv", 'n,t\n1,"a\n' + "2,b\n" * 2_000_000)
    assert "a.csv, line 2: a quote is not closed" in failure("a.csv", field="t", memory="128M")


def test_a_fault_in_the_stop_words_is_not_blamed_on_the_input():
    path = write("a.txt", b"caf\xe9")
    assert "stop words, which must be UTF-8" in failure(path, stopwords=path, encoding="cp1252")


def test_stop_words_may_be_any_iterable_of_strings():
    path = write("a.txt", "a b c")
    with open(write("stop.txt", "a\nc\n")) as file:
        for stopwords in file, numpy.array(["a", "c"]):
            assert list(mr.wordcount(path, stopwords=stopwords)) == [("b", 1)]
    assert "1 is neither" in failure(path, stopwords=["a", 1])


def test_a_compiled_pattern_is_refused_with_advice():
    assert "must be a string" in failure(write("a.txt", "a"), pattern=regex.compile("a"))


def test_skipping_more_rows_than_there_are_gives_nothing():
    assert list(mr.csv(write("a.csv", "t\na\n"), skip_rows=2**62)) == []


def test_ngrams_longer_than_any_line_give_nothing():
    assert list(mr.wordcount(write("a.txt", "a b"), ngrams=10**30)) == []


def test_parquet_pages_that_cannot_fit_are_refused():
    write_parquet("a.parquet", {"t": ["a " * 50_000] * 2, "u": ["b", "b"]}, compression="zstd")
    with tiny_buffers(record=1000):
        assert "a.parquet, row 1: its Parquet pages take 195." in failure("a.parquet", field="t")
        assert list(mr.wordcount("a.parquet", field="u", workers=0)) == [("b", 2)]


def test_a_parquet_page_that_cannot_fit_is_refused_wherever_it_is():
    options = {"use_dictionary": False, "write_batch_size": 1, "data_page_size": 100}
    write_parquet("a.parquet", {"t": ["a"] * 100 + ["a " * 50_000]}, **options)
    with tiny_buffers(record=1000):
        assert "its Parquet pages take" in failure("a.parquet", field="t")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_rows_are_weighed_by_the_longest_in_their_dictionary(codec, version):
    options = {"compression": codec, "data_page_version": version, "write_page_checksum": True}
    write_parquet("a.parquet", {"t": [*map(str, range(500)), "x" * 777, None, "y"]}, **options)
    column = pyarrow.parquet.read_metadata("a.parquet").row_group(0).column(0)
    with open("a.parquet", "rb") as file:
        assert pages.measure(file, column, lists=0, room=2000).row == 777
    lists = [[str(n)] for n in range(500)] + [["x" * 777, None, "y"]]
    write_parquet("a.parquet", {"t": lists}, **options)
    column = pyarrow.parquet.read_metadata("a.parquet").row_group(0).column(0)
    with open("a.parquet", "rb") as file:
        assert pages.measure(file, column, lists=1, room=2000).row == 777 * 3
        assert pages.measure(file, column, lists=1, room=10**6).row == 777 * 503 / 128


def test_any_damaged_byte_of_parquet_gives_a_clear_error_or_as_many_rows():
    write_parquet("a.parquet", {"t": [["a", "b"], ["c"]], "n": [1, 2]})
    clean = Path("a.parquet").read_bytes()
    for at in range(4, len(clean) - 8 - int.from_bytes(clean[-8:-4], "little")):
        for mask in 0x01, 0x10, 0xFF:
            write("a.parquet", clean[:at] + bytes([clean[at] ^ mask]) + clean[at + 1 :])
            try:
                assert len(list(mr.parquet("a.parquet"))) == 2
            except mr.Error as error:
                assert "a.parquet" in str(error)


def test_parquet_batches_are_sized_by_what_their_rows_take():
    categories = pyarrow.array([f"{n:100}" for n in range(1000)]).dictionary_encode()
    write_parquet("a.parquet", {"t": ["a " * 500] * 1000, "c": categories})
    table = pyarrow.parquet.ParquetFile("a.parquet")
    assert len(list(columns._read_group(table, 0, [1], 50_000, 1000, is_arrow=False))) < 10
    rows = [
        len(values) for values in columns._read_group(table, 0, [0], 50_000, 1000, is_arrow=False)
    ]
    assert sum(rows) == 1000 and 20 < max(rows) <= 50


def test_faults_of_parquet():
    write_parquet("a.parquet", {"n": [1], "u": [{"v": "a"}]})
    assert "no field 't'; the fields are: 'n', 'u'" in failure("a.parquet", field="t")
    assert "no field 'w'; the fields are: 'v'" in failure("a.parquet", field="u.w")
    assert "is Parquet, not text" in failure("a.parquet")
    write("cut.parquet", Path("a.parquet").read_bytes()[:-9])
    assert "cut.parquet is damaged" in failure("cut.parquet", field="n")
    write_parquet("twice.parquet", pyarrow.table([["a"], ["b"]], names=["t", "t"]))
    assert "'t' is repeated" in failure("twice.parquet", field="t")
    write_parquet("latin.parquet", {"t": pyarrow.array([b"\xe9"]).view(pyarrow.string())})
    assert "latin.parquet is damaged" in failure("latin.parquet", field="t")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_undecodable_bytes_are_placed_and_two_options_help(name):
    write(name, "a b\nb é".encode("cp1252"))
    done = run_mr("wordcount", name)
    assert (done.returncode, done.stdout) == (1, b"")
    for part in f"{name}, line 2: byte 6 (0xe9)", "--encoding", "--errors replace":
        assert part in done.stderr.decode()
    assert list(mr.wordcount(name, encoding="cp1252")) == COUNTS
    assert list(mr.wordcount(name, errors="replace")) == [*COUNTS[:2], ("\ufffd", 1)]


def test_other_encodings():
    write("a.csv", "n\tt\r\n1\ta b b é\r\n".encode("utf-16"))
    done = run_mr("wordcount", "a.csv", "--field", "t", "--encoding", "utf-16")
    assert done.stdout == as_tsv(COUNTS)
    assert "--encoding" in failure("a.csv", field="t")
    write("a.txt", b"a\nb \x81")
    assert "line 2: byte 4 (0x81) is not valid cp1252" in failure("a.txt", encoding="cp1252")
    for name in "klingon", "hex":
        assert "no encoding is named" in failure("a.txt", encoding=name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"t": "a b"}\n{"t"\n{"u": 1}\n{"t": "b é"}\n'),
        ("a.csv", 'n,t\n1,"x" y\n2\n3,a b\n4,b é\n'),
    ],
    ids=["jsonl", "csv"],
)
def test_skipped_records_are_limited_counted_and_named(name, content):
    write(name, content)
    done = run_mr("wordcount", name, "--field", "t", "--skip-bad", 2, "-q", "--stats", "s.json")
    assert done.stdout == as_tsv(COUNTS)
    assert f"{name}, line 2".encode() in done.stderr
    assert f"{name}, line 3".encode() in done.stderr
    assert json.loads(Path("s.json").read_text())["skipped_records"] == 2
    assert "than the 1 that --skip-bad allows" in failure(name, field="t", skip_bad=1)


def test_the_limit_on_skips_is_for_the_whole_job():
    write("a.jsonl", ('{"t": "a"}\n' * 30 + "{\n") * 20)
    with tiny_buffers():
        assert dict(mr.wordcount("a.jsonl", field="t", skip_bad=20, workers=2)) == {"a": 600}
        assert "--skip-bad" in failure("a.jsonl", field="t", skip_bad=19, workers=2)


def test_an_unclosed_quote_is_never_skipped_with_the_rows_after_it():
    write("a.csv", 'n,t\n1,"a\n2,b\n3,c\n')
    assert "no later row can be told apart" in failure("a.csv", field="t", skip_bad=9)


def test_each_command_takes_the_input_options():
    write("a.csv", "n,t\n1,a\n2,\n3,b\n")
    write("job.py", "def mapper(record):\n    yield record\n")
    assert run_mr("stream", "a.csv", "--field", "t", "--mapper", "cat").stdout == b"a\n\nb\n"
    assert run_mr("run", "job.py", "a.csv", "--field", "t").stdout == b"a\n\nb\n"
    whole = run_mr("run", "job.py", "a.csv", "--input-format", "files").stdout
    assert whole == b"a.csv\tn,t\\n1,a\\n2,\\n3,b\\n\n"
