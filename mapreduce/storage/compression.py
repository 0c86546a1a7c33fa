"""The compressed formats, by extension and by their first bytes."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
lazy from compression import bz2, lzma, zstd

lazy from isal import igzip, igzip_lib

from mapreduce.resources.sizes import MIB
from mapreduce.storage.store import Bytes

MAGIC_BYTES = 15
HEAD_BYTES = 265  # a tar's magic ends here


class Compression(NamedTuple):
    """A compression codec, such as gzip: how to recognise, write and read it."""

    name: str
    magic: bytes  # a pattern that no text matches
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
        rb"\x1f\x8b\x08",
        lambda data: igzip.compress(data, mtime=0),
        lambda _: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
        is_fast=True,
    ),
    "bz2": Compression(
        "bzip2",
        rb"BZh[1-9](1AY&SY....[\x00-\x06]|\x17rE8P\x90)",
        lambda data: bz2.compress(data),
        lambda _: bz2.BZ2Decompressor(),
    ),
    "xz": Compression(
        "xz",
        rb"\xfd7zXZ\x00",
        lambda data: lzma.compress(data, preset=1),
        # The default preset needs 9M.
        lambda memory: lzma.LZMADecompressor(lzma.FORMAT_XZ, max(memory, 9 * MIB)),
        has_large_window=True,
    ),
    "zst": Compression(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18",  # pzstd starts with a frame to skip
        lambda data: zstd.compress(
            data, 1
        ),  # twice as fast as the default, and under a tenth larger
        _zstd_member,
        is_fast=True,
        has_large_window=True,
    ),
}
_ALIASES = {"bgz": "gz", "gzip": "gz", "zstd": "zst"}
_BY_HINT = _BY_EXTENSION | {alias: _BY_EXTENSION[usual] for alias, usual in _ALIASES.items()}
_FIRST_BYTES = {b"\x1f\x8b", b"BZ", b"\xfd7", b"\x28\xb5", b"PK"}
_FIRST_BYTES |= {bytes([first]) + b"*" for first in b"PQRSTUVWXYZ[\\]^_"}
_HINT_INITIALS = {case(hint[0]) for hint in _BY_HINT for case in (str.lower, str.upper)}
_ARCHIVES = {"zip": "zip"} | dict.fromkeys(["tar", "tgz", "tbz", "tbz2", "txz", "tzst"], "tar")


def compression_of(name: str) -> Compression | None:
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.lower()) if dot else None


def hinted_compression(name: str) -> Compression | None:
    """Return what an input's name suggests, as `x.bgz` and `x.gz-20261227` do too."""
    _, dot, extension = name.rpartition(".")
    if not dot or extension[:1] not in _HINT_INITIALS or "/" in extension:
        return None
    return _BY_HINT.get(extension.partition("-")[0].lower())


def compression_in(head: Bytes) -> Compression | None:
    """Recognise a compressed file by its first `MAGIC_BYTES`."""
    return next((c for c in _BY_EXTENSION.values() if re.match(c.magic, head, re.DOTALL)), None)


def is_packed(head: Bytes) -> bool:
    """Say whether a file that starts with `HEAD_BYTES` like these is compressed or an archive."""
    # There may be millions of small files, so most must be told at a glance.
    start = bytes(head[:HEAD_BYTES])
    is_suspect = start[:2] in _FIRST_BYTES or start[257:262] == b"ustar"
    return is_suspect and bool(compression_in(head) or explain_archive(head))


def _is_tar(head: Bytes) -> bool:
    return bytes(head[257:HEAD_BYTES]) in (b"ustar\x0000", b"ustar  \0")


def explain_archive(head: Bytes) -> str | None:
    if head[:4] == b"PK\x03\x04":
        return (
            "a zip archive, as .xlsx and .docx also are; "
            "read it from a file named .zip, or save it as CSV or text"
        )
    return "a tar archive; read it from a file named .tar or .tar.gz" if _is_tar(head) else None


def sniff(head: Bytes) -> str | None:
    """Say what packed format `head` starts with, and what to do. This only explains an error."""
    if compression := compression_in(head):
        return f"{compression.name}, compressed a second time; decompress it once"
    if head[:4] == b"PAR1":
        return "Parquet; use --input-format parquet or mr.parquet"
    return explain_archive(head)


def format_extension(name: str) -> str:
    """Return the extension that tells the format: `jsonl` for `a.JSONL.gz`."""
    name = name.rpartition(".")[0] if hinted_compression(name) else name
    _, dot, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def archive_kind(name: str) -> str | None:
    """Return `zip` or `tar` if that is what the name says."""
    extension = name.rpartition(".")[2].lower()
    if extension[:1] in _HINT_INITIALS and hinted_compression(name):
        return "tar" if format_extension(name) == "tar" else None
    return _ARCHIVES.get(extension) if "." in name else None
