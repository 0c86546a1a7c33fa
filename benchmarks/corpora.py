"""Real texts from Debian's packages, cleaned so that every contender sees the same words."""

import gzip
import re
import subprocess
import tarfile
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import IO

_CONTROLS = bytes({*range(32), 127} - set(b"\t\n"))
_WIDE_CONTROLS = re.compile("[\x80-\x9f\ufeff]")
_WIDE_SPACES = re.compile(r"[^\S\t\n ]")


def texts(package: str, pattern: str, cache: Path) -> Iterator[bytes]:
    """Yield the cleaned text of each file in a package whose path matches `pattern`."""
    command = ["dpkg-deb", "--fsys-tarfile", str(_download(package, cache))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as unpacker:
        yield from map(_clean, _members(unpacker.stdout, pattern))
        unpacker.communicate()
    if unpacker.returncode:
        raise subprocess.CalledProcessError(unpacker.returncode, command)


def _download(package: str, cache: Path) -> Path:
    if not any(cache.glob(f"{package}_*.deb")):
        subprocess.run(["apt-get", "download", package], cwd=cache, check=True)
    return max(cache.glob(f"{package}_*.deb"))


def _members(archive: IO[bytes] | None, pattern: str) -> Iterator[bytes]:
    with tarfile.open(fileobj=archive, mode="r|*") as tar:
        for member in tar:
            wanted = member.isfile() and fnmatch(member.name, pattern)
            if not wanted or (file := tar.extractfile(member)) is None:
                continue
            if member.name.endswith(".tar.xz"):
                yield from _members(file, "*")
            elif member.name.endswith((".gz", ".dz")):
                yield gzip.decompress(file.read())
            elif not member.name.endswith(".dat"):  # The binary index of a fortune file.
                yield file.read()


def _clean(raw: bytes) -> bytes:
    """Leave valid NFC text whose only whitespace is tab, newline and space."""
    text = raw.translate(None, _CONTROLS).decode(errors="ignore")
    if not text.isascii():
        text = unicodedata.normalize("NFC", _WIDE_SPACES.sub(" ", _WIDE_CONTROLS.sub("", text)))
    return text.removesuffix("\n").encode() + b"\n"
