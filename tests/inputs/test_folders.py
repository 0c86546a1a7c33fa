"""Folders as other tools leave them, and compression whatever a file is named."""

import bz2
import gzip
import lzma
from compression import zstd

import pytest
from support import as_tsv, count_words, run_mr, tiny_buffers

import mapreduce as mr


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)

    return write


@pytest.fixture(params=["relative", "absolute", "url"])
def at(request, tmp_path):
    if request.param == "url":
        pytest.importorskip("fsspec")
    return {"relative": "", "absolute": f"{tmp_path}/", "url": f"file://{tmp_path}/"}[request.param]


LEFTOVERS = ["_temporary/0/part-00000", "_committed_1", "_started_1", "_metadata", "part-0.crc"]
LEFTOVERS += ["_common_metadata", "_logs/history/job", "sub_$folder$"]


@pytest.mark.parametrize("pattern", ["d", "d/", "d/*", "d/**"])
def test_leftovers_are_passed_over_named_and_counted(write, at, pattern, caplog):
    write({f"d/{name}": "stale" for name in LEFTOVERS})
    write({"d/part-00000": "a", "d/__init__.py": "b", "d/_notes.txt": "c", "d/README.md": "d"})
    result = mr.wordcount(at + pattern)
    assert list(result) == count_words("a b c d")
    assert result.stats["skipped_files"] == len(LEFTOVERS)
    said = caplog.text
    assert "d/_committed_1" in said and "and 3 more" in said


def test_what_is_named_outright_is_read(write, at):
    write({"d/_temporary/0/a": "a", "d/_metadata": "b", "d/x.crc": "c"})
    for pattern, line in {"d/_temporary": "a", "*/_temporary/*": "a", "d/_metadata": "b"}.items():
        assert list(mr.text(at + pattern)) == [line]
    assert list(mr.text(at + "d/*.crc")) == ["c"]
    with pytest.raises(mr.Error, match="except 3 that are not data"):
        list(mr.text(at + "d"))


def shard(kind, rows):
    if kind == "parquet":
        pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
        parquet.write_table(pyarrow.Table.from_pylist(rows), sink := pyarrow.BufferOutputStream())
        return sink.getvalue().to_pybytes()
    if kind == "csv":
        return "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)]))
    return "\n".join(str(row).replace("'", '"') for row in rows)


each_table = pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])


@each_table
def test_shards_beside_their_description(write, at, kind):
    rows = [{"id": "1", "text": "red"}]
    write({f"d/data/license.{kind}": shard(kind, rows), "d/README.md": "# D", "d/LICENSE": "MIT"})
    write({"d/dataset_info.json": '{"text": "about"}'})
    assert list(getattr(mr, kind)(at + "d")) == rows
    result = mr.wordcount(at + "d", field="text")
    assert (list(result), result.stats["skipped_files"]) == ([("red", 1)], 3)


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie", "_spark_metadata"])
@pytest.mark.parametrize("pattern", ["d/t", "d/t/*.jsonl"])
def test_a_table_with_a_log_is_refused(write, at, log, pattern):
    write({f"d/t/{log}/0.json": "{}", "d/t/a.jsonl": "1"})
    with pytest.raises(mr.Error, match=f"{log}.*deleted"):
        list(mr.jsonl(at + pattern))
    assert list(mr.jsonl(at + "d/t/a.jsonl")) == [1]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_deeper_down_is_refused(write, at, log):
    write({f"d/t/{log}": "{}", "d/t/a.jsonl": "1"})
    with pytest.raises(mr.Error, match=r"d/t/? holds .*deleted"):
        list(mr.jsonl(at + "d"))


@each_table
def test_folders_give_fields(write, at, kind):
    plain, own = [{"id": "1", "text": "red"}], [{"id": "2", "text": "fox", "lang": "own"}]
    write({f"v=1/lang=a%2Fb/x=y.{kind}": shard(kind, plain)})
    write({f"own/lang=de/a.{kind}": shard(kind, own)})
    write({f"v=1/lang=__HIVE_DEFAULT_PARTITION__/a.{kind}": shard(kind, plain)})
    rows = [plain[0] | {"lang": None}, plain[0] | {"lang": "a/b"}]
    read = getattr(mr, kind)
    assert list(read(at + "v=1")) == list(read(at + "v=1/lang=*/*")) == rows
    assert list(read([at + "v=1", at + "own"], field="lang")) == [None, "a/b", "own"]
    assert list(read(at + "v=1", field="text")) == ["red", "red"]
    assert list(read(at + "own")) == own
    wanted = [{"lang": row["lang"], "id": row["id"]} for row in rows]
    assert list(read(at + "v=1", columns=["lang", "id"])) == wanted
    assert list(read(at + "v=1/lang=a%2Fb")) == plain
    assert list(mr.wordcount(at + "v=1", field="lang")) == [("a/b", 1)]


@each_table
def test_fields_of_a_file_that_is_shared_out(write, kind):
    write({f"d/lang=en/a.{kind}": shard(kind, [{"id": str(n), "b": "b"} for n in range(300)])})
    with tiny_buffers():
        assert list(mr.wordcount("d", field="lang", workers=2)) == [("en", 300)]


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]
TEXT = "".join(f"word{n % 7} {n}\n" for n in range(400))


@pytest.mark.parametrize("pack", PACKERS)
def test_compression_is_recognised_under_any_name(write, pack):
    names = ["x.zstd", "x.bgz", "x.gz-20261227", "x.txt", "x"]
    write({f"d/{name}": pack(TEXT.encode()) for name in names})
    assert list(mr.text("d", errors="replace")) == TEXT.splitlines() * len(names)
    assert list(mr.text("d", skip_rows=1)) == TEXT.splitlines()[1:] * len(names)
    with tiny_buffers():
        assert list(mr.wordcount("d", workers=2)) == count_words(TEXT * len(names))
    assert run_mr("wordcount", "-", stdin=pack(TEXT.encode())).stdout == as_tsv(count_words(TEXT))


def test_a_large_csv_that_turns_out_compressed(write):
    write({"a.csv": gzip.compress(("a,b\n" + TEXT.replace(" ", ",")).encode())})
    with tiny_buffers():
        counts = mr.wordcount("a.csv", field="b", workers=2)
    assert dict(counts) == {str(n): 1 for n in range(400)}


@pytest.mark.parametrize("name", ["a.jsonl.zstd", "a.jsonl.bgz", "a.JSONL.gz-20261227"])
def test_the_format_shows_through(write, name):
    write({name: gzip.compress(b'{"a": "b"}')})
    assert list(mr.wordcount(name, field="a")) == [("b", 1)]


@pytest.mark.parametrize("text", ["BZh", "BZh9 is a word", "BZh91AY&SY is bzip2's magic", "PK"])
def test_text_that_starts_like_a_magic_stays_text(write, text):
    write({"a": text, "a.gz-1": text})
    assert list(mr.text(["a", "a.gz-1"])) == [text, text]


def test_zstd_that_starts_with_a_frame_to_skip(write):
    write({"a": b"P*M\x18\x04\0\0\0size" + zstd.compress(b"red")})
    assert list(mr.text("a")) == ["red"]
