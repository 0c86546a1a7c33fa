"""The record formats of the output: TSV, JSONL, and encoded for a `Result`."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, exceptval, final
from cython.cimports.libc.stdlib import atoll
from cython.cimports.libc.string import memchr, memcpy
from cython.cimports.mapreduce.kernels.c_types import PADDING, Done, Flag, Ptr, Size, i64
from cython.cimports.mapreduce.kernels.codec.keys import original_key
from cython.cimports.mapreduce.kernels.codec.values import Codec, read_count
from cython.cimports.mapreduce.kernels.formats.printing import (
    write_digits,
    write_json,
    write_json_text,
    write_row,
    write_utf8,
)
from cython.cimports.mapreduce.kernels.memory import Buffer, start_of
from cython.cimports.mapreduce.kernels.records import RecordPtr

from mapreduce.callbacks.tables import Rows
from mapreduce.kernels.text.lines import is_utf8


class RecordFormat:
    """Turns an output record into bytes. This base encodes it, so that it keeps its type."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec

    def write(self, out: Buffer, record: object) -> Done:
        self.codec.write(out, record)

    def write_count(self, out: Buffer, record: RecordPtr) -> Done:
        """Write a key and its count, straight from the shuffle."""
        key = original_key(record.key, record.value, self.codec)
        self.write(out, (key, self.codec.read(record.value)))

    def write_batch(self, batch: Any) -> bool:
        """Take an Arrow batch whole, or say that its rows must be written one by one."""
        return False

    def read(self, chunk: memoryview) -> list[Any]:
        records = cast(object, self.codec).read_all(chunk)
        return list(records[0]) if records and type(records[0]) is Rows else records


@final
@cclass
class Tsv(RecordFormat):
    """A line for each record: text as it is, a list or dict as JSON, and else a row of fields."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: Any) -> Done:
        if isinstance(record, str):
            write_utf8(out, record)
        elif isinstance(record, bytes):
            out.append_bytes(bytes(record))
        elif isinstance(record, (list, dict)):
            write_json(out, record, 0)
        else:
            write_row(out, record)
        out.append_byte(10)


@final
@cclass
class Jsonl(RecordFormat):
    """A line of JSON for each record."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: object) -> Done:
        write_json(out, record, 0)
        out.append_byte(10)


@final
@cclass
class LineText(RecordFormat):
    """What a command printed, many lines at a time, unchanged."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: Any) -> Done:
        out.append_bytes(record)


@final
@cclass
class LineJsonl(RecordFormat):
    """The same, with each line as a JSON string."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: Any) -> Done:
        line: bytes
        is_valid: Flag = is_utf8(record)
        for line in record.removesuffix(b"\n").split(b"\n"):
            if is_valid:
                write_json_text(out, line, len(line))
            else:
                write_json(out, line.decode("utf-8", "surrogateescape"), 0)
            out.append_byte(10)


@final
@cclass
class WordTsv(RecordFormat):
    """`word<TAB>count`, with the word unchanged. No word holds a line end, so this reads back."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: Any) -> Done:
        out.append_text(f"{record[0]}\t{record[1]}\n", "strict")

    @cfunc
    @exceptval(-1)
    def write_count(self, out: Buffer, record: RecordPtr) -> Done:
        size: Size = record.key_size
        at: Ptr = out.extend(size + 22)  # with a tab, up to 20 digits and a line end
        if size <= PADDING:
            memcpy(at, record.key, PADDING)
        else:
            memcpy(at, record.key, size)
        at[size] = 9
        at += size + 1
        if record.value[0] < 10:
            at[0] = 48 + record.value[0]
            at += 1
        else:
            at += write_digits(at, read_count(record.value))
        at[0] = 10
        out.size = at + 1 - out.data

    def read(self, chunk: memoryview) -> list[tuple[str, int]]:
        rows = []
        at: Ptr = start_of(chunk)
        end: Ptr = at + cast(Size, len(chunk))
        while at < end:
            line_end: Ptr = cast(Ptr, memchr(at, 10, end - at))
            tab: Ptr = line_end
            while tab[0] != 9:
                tab -= 1
            rows.append((at[: tab - at].decode("utf-8"), atoll(cast(cython.p_char, tab + 1))))
            at = line_end + 1
        return rows


@final
@cclass
class WordJsonl(RecordFormat):
    """A JSON object for each word and its count."""

    @cfunc
    @exceptval(-1)
    def write(self, out: Buffer, record: Any) -> Done:
        word: bytes = record[0].encode()
        _write_word_object(out, word, len(word), record[1])

    @cfunc
    @exceptval(-1)
    def write_count(self, out: Buffer, record: RecordPtr) -> Done:
        _write_word_object(out, record.key, record.key_size, read_count(record.value))


@cfunc
def _write_word_object(out: Buffer, word: Ptr, size: Size, count: i64) -> Done:
    out.append_bytes(b'{"word": ')
    write_json_text(out, word, size)
    out.append_bytes(b', "count": ')
    at: Ptr = out.extend(20)
    out.size -= 20 - write_digits(at, count)
    out.append_bytes(b"}\n")
