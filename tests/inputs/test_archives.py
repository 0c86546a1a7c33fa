"""An archive reads as the folder of its files."""

import gzip
import io
import random
import tarfile
import zipfile
from pathlib import Path

import pytest
from inputs.test_folders import each_table, shard
from support import count_words, run_mr, tiny_buffers

import mapreduce as mr

each_kind = pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.zst"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pack(name, files, mode=None):
    """Write an archive, with a folder and a link besides `files`."""
    files = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED if mode is None else mode) as archive:
            archive.mkdir("d")
            link = zipfile.ZipInfo("link")
            link.external_attr = 0o120777 << 16
            archive.writestr(link, "target")
            for path, data in files.items():
                archive.writestr(path, data)
        return name
    with tarfile.open(
        name, "w:" + (name.partition(".tar")[2][1:] if mode is None else mode)
    ) as tar:
        for path, kind in {"d": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}.items():
            info = tarfile.TarInfo(path)
            info.type = kind
            tar.addfile(info)
        for path, data in files.items():
            info = tarfile.TarInfo(f"./{path}")
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return name


@each_kind
def test_an_archive_as_people_make_them(name, caplog):
    texts = {"d/a.txt": "red fox", "d/b.gz": "red", "d/empty": "", "d/" + "é" * 90: "long"}
    extras = dict.fromkeys(["__MACOSX/d/._a.txt", "d/._a.txt", ".DS_Store", "d/_metadata"], b"\xff")
    pack(name, texts | {"d/b.gz": gzip.compress(b"red")} | extras)
    assert list(mr.files(name)) == [(f"{name}/{path}", text) for path, text in texts.items()]
    result = mr.wordcount(".")
    assert (list(result), result.stats["skipped_files"]) == (count_words("red fox red long"), 2)
    assert f"{name}/link" in caplog.text
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.tgz", "gz"), ("a.tar", "gz"), ("a.tar.gz", ""), ("a.TAR.BZ2", "bz2"), ("a.txz", "xz")]
    + [("a.zip", method) for method in (0, 12, 14, 93)],
)
def test_other_names_and_methods(name, mode):
    assert list(mr.text(pack(name, {"a": "1\n2", "b": "3"}, mode))) == ["1", "2", "3"]


def draw(line):
    yield line, mr.random()


@each_kind
def test_members_are_shared_out(name):
    sizes = random.Random(1).choices([0, 1, 3, 200], k=30)
    files = {f"{at:02}": "".join(f"{at}-{n} w\n" for n in range(k)) for at, k in enumerate(sizes)}
    pack(name, files)
    with tiny_buffers():
        result = mr.wordcount(name, workers=2)
        drawn = list(mr.run(name, mapper=draw, workers=2))
    assert list(result) == count_words("".join(files.values()))
    assert result.stats["map_tasks"] > 1
    assert drawn == list(mr.run(name, mapper=draw, workers=1))
    assert len({number for _, number in drawn}) == sum(sizes)


@each_kind
@each_table
def test_tables(name, kind):
    rows = [{"id": str(n), "text": f"w{n % 3}"} for n in range(100)]
    pack(name, {f"lang={lang}/a.{kind}": shard(kind, rows) for lang in "ab"} | {"README.md": "#"})
    assert list(getattr(mr, kind)(name)) == [row | {"lang": lang} for lang in "ab" for row in rows]
    with tiny_buffers():
        counts = mr.wordcount(name, field="text", workers=2)
    assert list(counts) == count_words(" ".join(row["text"] for row in rows * 2))


@each_kind
def test_at_a_url_and_through_a_command(name, tmp_path):
    pytest.importorskip("fsspec")
    pack(name, {"a": "b\n", "c": "d\n"})
    assert list(mr.wordcount(f"file://{tmp_path}/{name}")) == count_words("b d")
    assert run_mr("stream", name, "--mapper", "cat").stdout.split() == [b"b", b"d"]
    (tmp_path / "link").symlink_to(name)  # an output cannot be named like an archive
    assert b"also an input" in run_mr("wordcount", name, "-o", "link").stderr


@each_kind
def test_a_cut_archive_is_refused(name):
    whole = Path(pack(name, {"a": "one " * 200, "b": "two"})).read_bytes()
    for size in range(0, min(len(whole), 3600), 512 if name == "a.tar" else 7):
        Path(name).write_bytes(whole[:size])
        with pytest.raises(mr.Error, match=r"damaged|truncated"):
            list(mr.text(name))


@pytest.mark.parametrize(("name", "text"), [("a.zip", b"second"), ("a.tar", b"./b")])
def test_a_changed_byte_is_refused(name, text):
    whole = Path(
        pack(name, {"a": "first", "b": "second"}, 0 if name == "a.zip" else "")
    ).read_bytes()
    Path(name).write_bytes(whole.replace(text, text.upper()))
    with pytest.raises(mr.Error, match="damaged"):
        mr.wordcount(name)


def test_an_encrypted_zip_is_refused():
    data = bytearray(Path(pack("a.zip", {"secret": "x"})).read_bytes())
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    Path("a.zip").write_bytes(data)
    with pytest.raises(mr.Error, match=r"a\.zip/secret is encrypted"):
        mr.wordcount("a.zip")


@each_kind
@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"in.zip": "x"}, "an archive in an archive"),
        ({"a": "old", "./a": "new"}, "twice"),
        ({"t/_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"a": b"ok\n\xff"}, "/a, line 2"),
    ],
)
def test_refusals(name, files, reason):
    with pytest.raises(mr.Error, match=reason):
        mr.wordcount(pack(name, files))


@each_kind
def test_an_archive_under_another_name_is_not_text(name):
    data = Path(pack(name, {"a": "b"})).read_bytes()
    Path("a.docx").write_bytes(data)
    with pytest.raises(mr.Error, match=r"looks like a (zip|tar) archive"):
        mr.wordcount("a.docx", errors="replace")
    assert b"archive" in run_mr("wordcount", "-", stdin=data).stderr


@each_kind
def test_members_whose_headers_differ_are_refused(name):
    pack(name, {"a.csv": "id,text\n" + "1,red\n" * 60_000, "b.csv": "2,fox\n3,den\n"})
    with pytest.raises(mr.Error, match=r"b\.csv.*a\.csv"):
        list(mr.csv(name))
