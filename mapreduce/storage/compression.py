"""The compressed formats, by extension."""

from collections.abc import Callable
from typing import Any, NamedTuple
lazy from compression import bz2, lzma, zstd

lazy from isal import igzip, igzip_lib

from mapreduce.sizes import MIB
from mapreduce.storage.store import Bytes


class Compression(NamedTuple):
    name: str
    magic: bytes
    # Returns one whole member. Members concatenate, so workers can each make their own.
    compress: Callable[[Bytes], bytes]
    # Returns a decompressor of one member, given the bytes that it may hold.
    start_member: Callable[[int], Any]
    is_fast: bool = False  # one process decompresses it quickly enough to feed many
    has_large_window: bool = False


def _zstd_member(memory: int) -> Any:
    window = min(max(memory.bit_length() - 1, 23), 31)  # 8M is what the format asks of everyone
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: window})


_BY_EXTENSION = {
    "gz": Compression(
        "gzip",
        b"\x1f\x8b",
        lambda data: igzip.compress(data, mtime=0),
        lambda _: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
        is_fast=True,
    ),
    "bz2": Compression(
        "bzip2", b"BZh", lambda data: bz2.compress(data), lambda _: bz2.BZ2Decompressor()
    ),
    "xz": Compression(
        "xz",
        b"\xfd7zXZ",
        lambda data: lzma.compress(data, preset=1),
        # The default preset needs 9M.
        lambda memory: lzma.LZMADecompressor(lzma.FORMAT_XZ, max(memory, 9 * MIB)),
        has_large_window=True,
    ),
    "zst": Compression(
        "zstd",
        b"\x28\xb5\x2f\xfd",
        lambda data: zstd.compress(data),
        _zstd_member,
        is_fast=True,
        has_large_window=True,
    ),
}


def compression_of(name: str) -> Compression | None:
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.lower()) if dot else None


def sniff(head: Bytes) -> str | None:
    """Say what packed format `head` starts with, and what to do. This only explains an error."""
    for extension, compression in _BY_EXTENSION.items():
        if head[: len(compression.magic)] == compression.magic:
            return f"{compression.name} (.{extension}); give it that extension, or decompress it"
    if head[:4] == b"PK\x03\x04":
        return "a zip archive, as .xlsx and .docx also are; unpack it, or save it as CSV or text"
    if head[:4] == b"PAR1":
        return "Parquet; use --input-format parquet or mr.parquet"
    return None


def format_extension(name: str) -> str:
    """Return the extension that tells the format: `jsonl` for `a.JSONL.gz`."""
    name = name.rpartition(".")[0] if compression_of(name) else name
    _, dot, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""
