"""Compressed input: every member is read, and no damage passes."""

import bz2
import gzip
import lzma
import random
from compression import zstd

import pytest
from support import count_words, tiny_buffers

import mapreduce as mr

_CHECKED = {zstd.CompressionParameter.checksum_flag: 1}
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstd.compress(data, options=_CHECKED),
}
each_kind = pytest.mark.parametrize(("kind", "pack"), PACKERS.items(), ids=PACKERS)


@pytest.fixture
def read(tmp_path):
    def read(kind, data):
        (path := tmp_path / f"a.{kind}").write_bytes(data)
        return list(mr.text(path))

    return read


@each_kind
@pytest.mark.parametrize("window", [1, 2, 7, 64])
def test_members_join_even_inside_a_character(read, kind, pack, window):
    data = "\ufeffone é\r\n😀 two\nthree".encode()
    with tiny_buffers(window=window):
        for cut in range(len(data)):
            packed = pack(data[:cut]) + pack(b"") + pack(data[cut:]) + bytes(8)
            assert read(kind.upper(), packed) == ["one é", "😀 two", "three"]


@each_kind
def test_a_member_may_end_anywhere_in_a_read(read, kind, pack, monkeypatch):
    members = [random.Random(size).randbytes(size).hex() for size in range(1, 90)]
    packed = b"".join(pack(f"{member}\n".encode()) for member in members)
    for step in range(24, 48):
        monkeypatch.setattr("mapreduce.inputs.files.streams._HEADER_BYTES", step)
        with tiny_buffers(window=step):
            assert read(kind, packed) == members


@each_kind
def test_a_cut_at_any_byte_fails(read, kind, pack):
    first = pack(b"one\ntwo\n")
    packed = first + pack(b"three\n")
    for cut in set(range(len(packed))) - {len(first)}:
        with pytest.raises(mr.Error, match=rf"a\.{kind}, line \d: the file is truncated"):
            read(kind, packed[:cut])


@each_kind
def test_a_changed_byte_never_changes_the_text(read, kind, pack):
    packed, failures = pack(b"one\ntwo\n") + pack(b"three\n"), 0
    for at in range(len(packed)):
        try:
            lines = read(kind, packed[:at] + bytes([packed[at] ^ 0x55]) + packed[at + 1 :])
        except mr.Error as error:
            assert f"a.{kind}, line" in str(error)
            failures += 1
        else:
            assert lines == ["one", "two", "three"]
    assert failures > len(packed) // 2


@each_kind
def test_a_wrong_extension_is_named_and_a_missing_one_is_not_needed(read, kind, pack):
    with pytest.raises(mr.Error, match="damaged, or is not"):
        read(kind, b"this is plain text, and plenty of it\n")
    assert read("txt", pack(b"one\ntwo\n")) == ["one", "two"]


@each_kind
def test_one_archive_feeds_every_worker(tmp_path, kind, pack):
    text = " ".join(random.Random(1).randbytes(3000).hex(" ").split()) + "\n"
    (path := tmp_path / f"a.{kind}").write_bytes(pack(text.encode()))
    with tiny_buffers(working=16 << 20, window=256):
        result = mr.wordcount(path, workers=2)
    assert list(result) == count_words(text)
    assert result.stats["map_tasks"] > 1


@pytest.mark.parametrize("bits", [28, 31])
def test_a_long_window_is_read_with_the_budget_that_the_error_names(tmp_path, bits):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: bits})
    (path := tmp_path / "a.zst").write_bytes(packer.compress(b"a b a") + packer.flush())
    with pytest.raises(mr.Error, match="long window; it needs --memory") as caught:
        mr.wordcount(path, memory="128M")
    memory = str(caught.value).split("--memory ")[1].split(" or")[0]
    assert list(mr.wordcount(path, memory=memory)) == [("a", 2), ("b", 1)]
