"""The compressed formats, by extension. Each library is imported when it is first needed."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from mapreduce.sizes import MIB
from mapreduce.storage.store import Bytes


class Compression(NamedTuple):
    name: str
    magic: bytes
    module: str
    # Makes a decompressor of one member from the module and the bytes that it may hold.
    decompressor: Callable[[Any, int], Any]
    is_fast: bool  # one process decompresses it quickly enough to feed many
    has_large_window: bool

    def compress(self, data: Bytes) -> bytes:
        """Return one whole member. Members concatenate, so workers can each make their own."""
        options = (
            {"mtime": 0} if self.name == "gzip" else {"preset": 1} if self.name == "xz" else {}
        )
        return bytes(import_module(self.module).compress(data, **options))

    def start_member(self, memory: int) -> Any:
        return self.decompressor(import_module(self.module), memory)


def _gzip(igzip: Any, _memory: int) -> Any:
    return igzip.igzip_lib.IgzipDecompressor(igzip.igzip_lib.DECOMP_GZIP)


def _bzip2(bz2: Any, _memory: int) -> Any:
    return bz2.BZ2Decompressor()


def _xz(lzma: Any, memory: int) -> Any:
    return lzma.LZMADecompressor(lzma.FORMAT_XZ, max(memory, 9 * MIB))  # as its default needs


def _zstd(zstd: Any, memory: int) -> Any:
    window = min(max(memory.bit_length() - 1, 23), 31)  # 8M is what the format asks of everyone
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: window})


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_BY_EXTENSION = {
    "gz": Compression("gzip", b"\x1f\x8b", "isal.igzip", _gzip, True, False),
    "bz2": Compression("bzip2", b"BZh", "bz2", _bzip2, False, False),
    "xz": Compression("xz", b"\xfd7zXZ", "lzma", _xz, False, True),
    "zst": Compression("zstd", b"\x28\xb5\x2f\xfd", _ZSTD, _zstd, True, True),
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
