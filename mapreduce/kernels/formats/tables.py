"""Output formats whose records are rows, all with the same columns."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, exceptval, final
from cython.cimports.libc.string import memchr
from cython.cimports.mapreduce.kernels.c_types import Done, Flag, Ptr, Size, u8
from cython.cimports.mapreduce.kernels.codec.values import Codec, read_count
from cython.cimports.mapreduce.kernels.formats.printing import write_field, write_json
from cython.cimports.mapreduce.kernels.formats.record_formats import RecordFormat
from cython.cimports.mapreduce.kernels.memory import Buffer
from cython.cimports.mapreduce.kernels.records import RecordPtr

from mapreduce.callbacks.output_fallbacks import named_fields
from mapreduce.errors import RecordError, shorten


class TableFormat(RecordFormat):
    """Turns each record into a list of values, which a subclass writes in `write_row`.

    The columns are those of `header`, or else of the first record.
    """

    names: tuple[str, ...] | None
    width: Size  # -1 before the first record, unless there is a header
    first: str  # the first record, for messages

    def __init__(self, codec: Codec, header: tuple[str, ...] | None, records: str) -> None:
        """`records` is "words" for word counts, "lines" for a command's output, else "objects"."""
        self.codec, self.names, self.has_header = codec, header, header is not None
        self.width, self.first = -1 if header is None else len(header), ""
        self.has_words, self.has_lines = records == "words", records == "lines"

    def write(self, out: Buffer, record: Any) -> Done:
        if not self.has_lines:
            return self.write_record(out, record)
        for line in record.decode("utf-8", "surrogateescape").removesuffix("\n").split("\n"):
            self.write_record(out, tuple(line.split("\t")))

    def write_count(self, out: Buffer, record: RecordPtr) -> Done:
        if not self.has_words:
            return RecordFormat.write_count(self, out, record)
        self.write_record(out, (record.key[: record.key_size].decode(), read_count(record.value)))

    def write_record(self, out: Buffer, record: object) -> Done:
        self.write_row(out, self.values_of(record))

    def write_row(self, out: Buffer, values: list[Any]) -> Done:
        raise NotImplementedError

    def values_of(self, record: Any) -> list[Any]:
        """Return a record's value for each column, or fail if it has other columns."""
        is_positional = type(record) is tuple or (self.has_header and isinstance(record, tuple))
        fields = record if type(record) is dict else None if is_positional else named_fields(record)
        if fields is None:
            values = list(record) if isinstance(record, list) else _flattened(record, [])
            if self.has_header and isinstance(record, tuple) and len(record) == self.width:
                values = values if len(values) == self.width else list(record)
            self._check_columns(self.names if self.has_header else None, len(values), record)
            return values
        if self.has_header:
            return self._pick(fields)
        self._check_columns(tuple(fields), len(fields), record)
        return list(cast(dict, fields).values())

    def _pick(self, fields: dict[Any, Any]) -> list[Any]:
        found: Size = 0
        values = []
        for name in self.names or ():
            values.append(fields.get(name))
            found += name in fields
        if found < len(fields):
            extra = next(name for name in fields if name not in (self.names or ()))
            raise RecordError(
                f"the field {shorten(extra)} is not in the header; add it, or drop it"
            )
        return values

    def _check_columns(self, names: Any, width: Size, record: object) -> Done:
        if self.width < 0:
            self.names, self.width, self.first = names, width, shorten(record)
        elif names != self.names or width != self.width:
            raise RecordError(explain_columns(names, width, self.names, self.width))


def explain_columns(names: Any, width: int, usual_names: Any, usual_width: int) -> str:
    """Say how a record's columns differ from the output's."""
    if names is None or usual_names is None:
        usual = shorten(usual_names) if usual_names else f"{usual_width} fields with no names"
        return f"the output has {usual}, and this record {shorten(names or width)}"
    odd = [name for name in (*names, *usual_names) if (name in names) != (name in usual_names)]
    fault = f"some records lack the field {shorten(odd[0])}" if odd else "the fields change order"
    return f"{fault}; name all the columns with header="


@cfunc
def _flattened(value: Any, values: list[Any]) -> list[Any]:
    if not isinstance(value, tuple):
        values.append(value)
        return values
    for item in value:
        _flattened(item, values)
    return values


@final
@cclass
class Delimited(TableFormat):
    """RFC 4180. An empty string is quoted, which tells it from None."""

    delimiter: u8
    line_end: bytes

    def __init__(self, codec: Codec, header: Any, records: str, delimiter: str) -> None:
        TableFormat.__init__(self, codec, header, records)
        self.delimiter, self.line_end = ord(delimiter), b"\r\n" if delimiter == "," else b"\n"

    @cython.ccall
    @exceptval(-1, check=True)
    def write_row(self, out: Buffer, values: list[Any]) -> Done:
        index: Size
        for index, value in enumerate(values):
            if index:
                out.append_byte(self.delimiter)
            start: Size = out.size
            try:
                write_field(out, value)
            except RecordError as error:
                raise _in_field(error, self.names, index) from None
            if out.size == start and (value is not None or len(values) == 1):
                out.append_bytes(b'""')  # a blank line would be no row
            elif _needs_quotes(out.data + start, out.size - start, self.delimiter):
                _quote(out, start)
        out.append_bytes(self.line_end)

    def header_row(self, names: tuple[str, ...]) -> bytes:
        out: Buffer = Buffer()
        self.write_row(out, list(names))
        return out.data[: out.size]


@cfunc
@exceptval(check=False)
def _needs_quotes(text: Ptr, size: Size, delimiter: u8) -> Flag:
    index: Size
    special: u8 = 0
    for index in range(size):
        byte: u8 = text[index]
        special |= (byte == delimiter) | (byte == 34) | (byte == 10) | (byte == 13)
    # Readers may take a leading space for padding, a # for a comment, and U+FEFF for a BOM.
    return special or (size and text[0] in (32, 35, 0xEF))


@cfunc
def _quote(out: Buffer, start: Size) -> Done:
    field: bytes = out.data[start : out.size]
    has_quotes: Flag = memchr(out.data + start, 34, len(field)) != cython.NULL
    out.size = start
    out.append_byte(34)
    out.append_bytes(field.replace(b'"', b'""') if has_quotes else field)
    out.append_byte(34)


@final
@cclass
class JsonObjects(TableFormat):
    """JSONL under a header: an object for each row."""

    @cython.ccall
    @exceptval(-1, check=True)
    def write_row(self, out: Buffer, values: list[Any]) -> Done:
        write_json(out, dict(zip(self.names or (), values, strict=True)), 0)
        out.append_byte(10)


@final
@cclass
class Raw(TableFormat):
    """Records of bytes, with nothing between them."""

    @cfunc
    @exceptval(-1, check=True)
    def write(self, out: Buffer, record: object) -> Done:
        self.write_record(out, record)

    @cfunc
    @exceptval(-1, check=True)
    def write_record(self, out: Buffer, record: object) -> Done:
        if not isinstance(record, (bytes, bytearray, memoryview)):
            raise RecordError(
                f"a .bin output takes bytes, not {shorten(record)}; "
                "yield text.encode() or array.tobytes()"
            )
        out.append_bytes(bytes(record))


def _in_field(error: RecordError, names: Any, index: int) -> RecordError:
    return RecordError(f"in the field {shorten(names[index] if names else index + 1)}: {error}")
