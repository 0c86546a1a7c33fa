"""Excel workbooks of one sheet. Tasks check and pickle the rows, and one task writes each file."""

import io
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, NamedTuple

lazy import xlsxwriter

from mapreduce.callbacks.output_fallbacks import as_field
from mapreduce.errors import Error, RecordError, require, shorten
from mapreduce.kernels.codec.values import Codec
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.kernels.formats.tables import TableFormat
from mapreduce.outputs.formats.base import Encoded, Encoder, OutputFormat, RecordFormats
from mapreduce.outputs.formats.text import Columns, columns_of, same_columns
from mapreduce.outputs.spec import OutputSpec
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.pieces import Piece, PieceWriter, chunks_of
from mapreduce.storage.local import attempting
from mapreduce.storage.store import is_url

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
_MAX_CHARACTERS = 32_767  # in UTF-16, where an emoji is two
_MAX_DIGITS = 15  # Excel shows further ones as zeros
_FIRST_DAY = (1900, 3, 1)  # Excel takes 1900 for a leap year, so programs disagree before this
_MAX_DURATION = timedelta(days=2_958_465)
_CREATED = datetime(1980, 1, 1, tzinfo=UTC)  # fixed, so that the same rows give the same bytes
_NUMBER_FORMATS = {
    int: "0",  # or a long one is shown with an exponent
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_COLUMN_WIDTH = 19  # a date and time; a number that does not fit is shown as ####
# Surrogates, and text that would run into one of the format's _xHHHH_ escapes.
_UNWRITABLE = re.compile(
    r"[\ud800-\udfff]|_x[0-9a-fA-F]{4}(?:_x[0-9a-fA-F]{4}_|[\x00-\x08\x0b-\x1f\ufffe\uffff])"
)


class _Table(NamedTuple):
    columns: Columns
    rows: int


class ExcelFormat(OutputFormat):
    libraries = 24 * MIB
    converts = True
    is_divisible = False

    def __init__(self, spec: OutputSpec, formats: RecordFormats) -> None:
        super().__init__(spec, formats)
        require("xlsxwriter", "excel")
        self._header = spec.header or formats.names
        self._is_one_file = not (
            spec.name.endswith("/") or os.path.isdir(os.path.expanduser(spec.name))
        )
        _header_cells(self._header)

    def encoder(
        self, pieces: PieceWriter, codec: Codec, budget: Budget, second: RecordWriter | None
    ) -> Encoder:
        rows = _Rows(self, codec, pieces, min(2 * budget.block, pieces.piece_size))

        def finish() -> Encoded:
            rows.flush()
            return Encoded(pieces.pieces, _Table(columns_of(rows), rows.count))

        # `rows` passes its own chunks on, since only kernels can fill the writer's.
        return Encoder(RecordWriter(rows, budget.block, lambda *_: None, second), finish)

    def unify(self, columns: list[_Table]) -> tuple[str, ...] | None:
        found = same_columns([table.columns for table in columns])
        names = found.names if found else self._header
        if self._is_one_file:
            _check_rows(sum(table.rows for table in columns), names)
        return names

    def convert(self, source: list[Piece], columns: Any, out: PieceWriter, budget: Budget) -> None:
        _check_rows(sum(piece.records for piece in source), columns)
        rows = chain([_header_cells(columns)] if columns else [], _unpickled(source))
        scratch = gettempdir() if is_url(out.folder) else out.folder
        with (
            attempting("write", scratch),
            TemporaryDirectory(dir=scratch) as folder,
            open(_write_workbook(rows, bool(columns), folder), "rb") as file,
        ):
            while chunk := file.read(budget.block):
                out.add(chunk, 0)

    def frame(self, columns: Any, sections: list[Any], size: int) -> tuple[bytes, bytes]:
        return b"", b""


class _Rows(TableFormat):
    """Checks each row while its place in the input is known, and adds it to `pieces`."""

    def __init__(self, output: ExcelFormat, codec: Codec, pieces: PieceWriter, size: int) -> None:
        super().__init__(codec, output._header, output.formats.records)
        self.count = self._flushed = 0
        self._chunk, self._chunk_size, self._pieces = bytearray(), size, pieces
        self._is_one_file = output._is_one_file

    def write_row(self, out: object, values: list[Any]) -> int:
        self.count += 1
        if self._is_one_file:
            _check_rows(self.count, self.names)
        self._chunk += pickle.dumps(_cells(values, self.names))
        if len(self._chunk) >= self._chunk_size:
            self.flush()
        return 0

    def flush(self) -> None:
        if self._chunk:
            self._pieces.add(bytes(self._chunk), self.count - self._flushed)
            self._chunk, self._flushed = bytearray(), self.count


def _unpickled(pieces: list[Piece]) -> Iterator[list[Any]]:
    for chunk in chunks_of(pieces):
        file = io.BytesIO(chunk)
        while file.tell() < len(chunk):
            yield pickle.load(file)


def _check_rows(rows: int, names: tuple[str, ...] | None) -> None:
    if rows + bool(names) > MAX_ROWS:
        raise Error(
            f"an Excel sheet holds {MAX_ROWS:,} rows, and the output has more; "
            "write .csv or .parquet, or a folder with a smaller part_size"
        )


def _header_cells(names: tuple[str, ...] | None) -> list[Any]:
    try:
        return _cells(list(names or ()), None)
    except RecordError as error:
        raise Error(f"cannot write the header: {error}") from None


def _cells(values: list[Any], names: tuple[str, ...] | None) -> list[Any]:
    if len(values) > MAX_COLUMNS:
        raise RecordError(
            f"an Excel sheet holds {MAX_COLUMNS:,} columns, not {len(values):,}; "
            "write .csv or .parquet"
        )
    cells: list[Any] = []
    try:
        for value in values:
            cells.append(_cell(value))
    except RecordError as error:
        field = names[len(cells)] if names else len(cells) + 1
        raise RecordError(f"in the field {shorten(field)}: {error}") from None
    return cells


def _cell(value: Any) -> Any:
    """Return `value` as a built-in type that a cell holds unchanged, or fail."""
    if isinstance(value, str):
        return _text(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if abs(value) >= 10**_MAX_DIGITS:
            raise _unfit(value, f"it keeps {_MAX_DIGITS} digits")
        return int(value)
    if isinstance(value, float | Decimal):
        return _real(value)
    if isinstance(value, date | time | timedelta):
        return _temporal(value)
    if isinstance(value, bytes | bytearray | memoryview):
        raise _unfit(value, "it has no bytes", "decode them")
    if getattr(value, "ndim", None) == 0 and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return _cell(value.item())  # one of NumPy's numbers
    return _text(as_field(value))


def _text(text: str) -> str:
    if found := _UNWRITABLE.search(text):
        raise _unfit(text, f"it has no way to write {found[0]!r}", "replace that")
    if len(text) > _MAX_CHARACTERS // 2 and len(text.encode("utf-16-le")) > 2 * _MAX_CHARACTERS:
        raise _unfit(text, f"a cell takes {_MAX_CHARACTERS:,} characters", "shorten it")
    return text


def _real(value: float | Decimal) -> float:
    if not Decimal(value).is_finite():
        raise _unfit(value, "it has only finite numbers", "yield None")
    number = float(value)
    if isinstance(value, Decimal) and Decimal(f"{number:.{_MAX_DIGITS}g}") != value:
        raise _unfit(value, f"it keeps {_MAX_DIGITS} digits")
    if 0 < abs(number) < sys.float_info.min:
        raise _unfit(value, "it takes so small a number for 0")
    return number


def _temporal(value: Any) -> date | time | timedelta:
    if getattr(value, "tzinfo", None) is not None:
        raise _unfit(value, "it has no time zones", "drop the tzinfo, or yield str(value)")
    # pandas' types have nanoseconds.
    finer = ("microsecond", "microseconds", "nanosecond", "nanoseconds")
    if any(getattr(value, name, 0) % 1000 for name in finer):
        raise _unfit(value, "it keeps only milliseconds", "round it, or yield str(value)")
    if isinstance(value, timedelta):
        if not timedelta(0) <= value <= _MAX_DURATION:
            raise _unfit(value, f"its durations are of 0 to {_MAX_DURATION.days:,} days")
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, time):
        return time(value.hour, value.minute, value.second, value.microsecond)
    if (value.year, value.month, value.day) < _FIRST_DAY:
        raise _unfit(value, "its dates start in March 1900")
    day = date(value.year, value.month, value.day)
    return datetime.combine(day, value.time()) if isinstance(value, datetime) else day


def _unfit(value: object, cause: str, remedy: str = "yield str(value)") -> RecordError:
    return RecordError(
        f"Excel cannot hold {shorten(value)}, since {cause}; {remedy}, or write another format"
    )


class _Exact(float):
    """XlsxWriter formats a float to 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self)


def _write_workbook(rows: Iterable[list[Any]], has_header: bool, folder: str) -> str:
    """Write a workbook in `folder`, and return its path."""
    path = f"{folder}/workbook.xlsx"
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
    book.set_properties({"created": _CREATED})
    styles = {kind: book.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
    sheet = book.add_worksheet()
    for row, cells in enumerate(rows):
        if row == 0 and cells:
            sheet.set_column(0, len(cells) - 1, _COLUMN_WIDTH)
        for column, value in enumerate(cells):
            _write_cell(sheet, row, column, value, styles.get(type(value)))
    if has_header:
        sheet.freeze_panes(1, 0)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError
    return path


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """`sheet.write` would take some text for a formula or a link."""
    kind = type(value)
    if kind is str:
        sheet.write_string(row, column, value)
    elif kind is int or kind is float:
        sheet.write_number(row, column, _Exact(value) if kind is float else value, style)
    elif kind is bool:
        sheet.write_boolean(row, column, value)
    elif value is not None:
        sheet.write_datetime(row, column, value, style)
