"""Files of checksummed blocks, the format of everything in scratch.

    | checksum: u64 | stored size: u32 | raw size: u32 | stored bytes |

The bytes are LZ4 unless the two sizes are equal. The checksum is XXH3 of the stored bytes, seeded
with the block's offset and raw size, so a block in the wrong place is damage too.
"""

import struct
from collections import deque
from collections.abc import Iterator

from xxhash import xxh3_64_intdigest
lazy from lz4.block import compress, decompress

from mapreduce.errors import Error
from mapreduce.storage import store_of
from mapreduce.storage.store import Bytes, Writer, new_name, shown

_HEADER = struct.Struct("<QII")
_CHECKED_SPAN = 4 << 20
_BACKOFF = 32  # blocks that are stored as they are, after one that hardly shrank


class BlockFile:
    """Appends blocks to a new file in `folder`: created at the first, and finished by `with`."""

    def __init__(self, folder: str, compress: bool) -> None:
        self.path = f"{folder}/{new_name()}"
        self.size = 0
        self._compress = compress
        self._backoff = 0
        self._writer: Writer | None = None

    def append(self, block: Bytes) -> None:
        if self._writer is None:
            self._writer = store_of(self.path).create(self.path)
        stored = self._compressed(block) if self._compress else block
        checksum = _checksum(stored, self.size, len(block))
        self._writer.write(_HEADER.pack(checksum, len(stored), len(block)), stored)
        self.size += _HEADER.size + len(stored)

    def _compressed(self, block: Bytes) -> Bytes:
        if self._backoff:
            self._backoff -= 1
            return block
        compressed: bytes = compress(block, store_size=False)
        if len(compressed) < len(block) * 0.7:
            return compressed
        self._backoff = _BACKOFF
        return block

    def __enter__(self) -> BlockFile:
        return self

    def finish(self) -> None:
        if self._writer is not None:
            self._writer.finish()
            self._writer = None

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.finish()
        finally:
            if self._writer is not None:
                self._writer.abandon()


def read_blocks(path: str, start: int, end: int, span: int) -> Iterator[memoryview]:
    """Yield the verified blocks from `start` to `end`, reading about `span` bytes at a time."""
    for stored, raw_size in _stored_blocks(path, start, end, span):
        yield stored if len(stored) == raw_size else memoryview(decompress(stored, raw_size))


def check_blocks(path: str, size: int) -> None:
    """Fail unless a file starts with `size` bytes of whole blocks."""
    deque(_stored_blocks(path, 0, size, _CHECKED_SPAN), maxlen=0)


def _stored_blocks(path: str, start: int, end: int, span: int) -> Iterator[tuple[memoryview, int]]:
    store = store_of(path)
    ahead = memoryview(b"")
    while start < end:
        if len(ahead) < _HEADER.size:
            ahead = store.read(path, start, max(min(span, end - start), _HEADER.size))
        checksum, stored_size, raw_size = _HEADER.unpack_from(ahead)
        size = _HEADER.size + stored_size
        if size > end - start:
            raise _damaged(path, start)
        if size > len(ahead):
            ahead = store.read(path, start, min(max(span, size + _HEADER.size), end - start))
        stored, ahead = ahead[_HEADER.size : size], ahead[size:]
        if checksum != _checksum(stored, start, raw_size):
            raise _damaged(path, start)
        yield stored, raw_size
        start += size


def _checksum(stored: Bytes, offset: int, raw_size: int) -> int:
    return xxh3_64_intdigest(stored, offset ^ raw_size << 32)


def _damaged(path: str, offset: int) -> Error:
    place = f"{shown(path)} is damaged at byte {offset}"
    return Error(f"{place}; check the disk, and run the job again")
