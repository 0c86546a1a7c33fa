"""A file from its first byte to its last, decompressed and as UTF-8."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from mapreduce.inputs.files.windows import BrokenStream
from mapreduce.resources.budget import Budget, advise
from mapreduce.resources.sizes import KIB
from mapreduce.storage import LOCAL, store_of
from mapreduce.storage.compression import (
    MAGIC_BYTES,
    Compression,
    compression_in,
    compression_of,
    explain_archive,
)
from mapreduce.storage.store import Bytes, InputFile, is_url
lazy from mapreduce.storage.members import is_sequential, member_chunks

# A member's header is handed over whole, since isal misreads one that is split.
_HEADER_BYTES = 96 * KIB
_OVERRUN = 16


def stored_chunks(
    file: InputFile, budget: Budget, advance: Callable[[int], None]
) -> Iterator[Bytes]:
    """Yield the bytes as the file holds them."""
    chunks: Iterable[Bytes]
    if file.size is None:
        chunks = LOCAL.stream(file, budget.window)
    elif file.member and is_sequential(file):
        chunks = member_chunks(file, budget.window)
    else:
        size, step = file.size, 2 * budget.piece if is_url(file.path) else budget.window
        read = store_of(file.path).read_input
        chunks = (read(file, at, min(step, size - at)) for at in range(0, size, step))
    for chunk in chunks:
        advance(len(chunk))
        yield chunk


def unpacked(chunks: Iterator[Bytes], name: str, budget: Budget) -> Iterator[Bytes]:
    """Decompress what its first bytes, or else its name, show to be compressed."""
    head = next(chunks, b"")
    while len(head) < MAGIC_BYTES and (more := next(chunks, None)) is not None:
        head = b"".join([head, more])
    compression = compression_in(head) or compression_of(name)
    chunks = chain([head], chunks)
    del head
    yield from decompressed(chunks, compression, budget) if compression else chunks


def unless_archive(chunks: Iterator[Bytes]) -> Iterator[Bytes]:
    """Refuse an archive whose name does not say so, since its headers would pass for text."""
    head = next(filter(None, chunks), b"")
    if kind := explain_archive(head):
        raise BrokenStream(f"this looks like {kind}")
    yield head
    del head
    yield from chunks


class Lookahead:
    """Lets a reader that only moves forward see any range of a stream."""

    def __init__(self, chunks: Iterator[Bytes]) -> None:
        self._chunks = chunks
        self._held = memoryview(b"")
        self._offset = 0

    def peek(self, offset: int, size: int) -> memoryview:
        """Return `size` bytes, or fewer at the end. All before `offset` is dropped."""
        held = self._held[offset - self._offset :]
        parts: list[Bytes] = [held] if held else []
        missing = size - len(held)
        try:
            while missing > 0 and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                missing -= len(chunk)
        finally:  # what came before a break tells its line
            self._held = memoryview(parts[0] if len(parts) == 1 else b"".join(parts))
            self._offset = offset
        return self._held[:size]


def decompressed(
    chunks: Iterator[Bytes], compression: Compression, budget: Budget
) -> Iterator[Bytes]:
    """Yield the contents of every member. The libraries' own readers let some damage pass."""
    packed = Lookahead(chunks)
    at: int | None = 0
    while at is not None:
        head = data = packed.peek(at, _HEADER_BYTES)
        member, fed = compression.start_member(budget.unpacking), len(data)
        while True:
            try:
                text = member.decompress(data, budget.window)
            except Exception as error:
                raise BrokenStream(_explain(compression, head, error)) from None
            yield text
            if member.eof:
                break
            data = memoryview(b"")
            # With its output full, isal may ask for input although it has more to give.
            if member.needs_input and len(text) < budget.window:
                # Stay a little behind: isal reads a few bytes past a member before it knows.
                behind = min(fed, _OVERRUN)
                at += fed - behind
                view = packed.peek(at, behind + _HEADER_BYTES)
                data, fed = view[behind:], len(view)
                if not data:
                    raise BrokenStream(
                        f"the file is truncated: its {compression.name} data ends here"
                    )
        at = _skip_padding(packed, at + fed - len(member.unused_data))


def _skip_padding(packed: Lookahead, at: int) -> int | None:
    """Return where the next member starts, if any does. Tapes and xz pad with zeros."""
    while data := bytes(packed.peek(at, KIB)):
        if rest := data.lstrip(b"\0"):
            return at + len(data) - len(rest)
        at += len(data)
    return None


def _explain(compression: Compression, head: Bytes, error: Exception) -> str:
    def suffices(budget: Budget) -> bool:
        try:
            compression.start_member(budget.unpacking).decompress(head, 1)
        except Exception as refusal:
            return not _wants_memory(refusal) or budget.unpacking >> 33 > 0
        return True

    if _wants_memory(error):
        return f"the file was compressed with a long window; {advise(suffices)}"
    return f"the file is damaged, or is not {compression.name}: {error}"


def _wants_memory(error: Exception) -> bool:
    return "memory" in str(error).lower()  # neither zstd nor lzma has an error class for this


def transcoded(chunks: Iterator[Bytes], encoding: str, errors: str) -> Iterator[Bytes]:
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    read = 0
    for chunk in chain(filter(None, chunks), [b""]):
        state = decoder.getstate()
        try:
            yield decoder.decode(bytes(chunk), final=not chunk).encode(errors=errors)
        except UnicodeDecodeError as error:
            good = len(chunk) - len(error.object) + error.start  # below 0 if it began earlier
            decoder.setstate(state)
            yield decoder.decode(bytes(chunk[: max(good, 0)])).encode(errors="replace")
            raise BrokenStream(undecodable(read + good, encoding, error)) from None
        except UnicodeError as error:
            reason = f"the file is not {encoding}: {error}; name its real --encoding"
            raise BrokenStream(reason) from None
        read += len(chunk)


def undecodable(offset: int, encoding: str, error: UnicodeDecodeError) -> str:
    return (
        f"byte {offset} (0x{error.object[error.start]:02x}) is not valid {encoding}; "
        "name the file's --encoding (such as cp1252 or utf-16), or pass --errors replace"
    )
