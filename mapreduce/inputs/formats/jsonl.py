"""JSONL: one JSON value on each line."""

import json
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from itertools import accumulate, repeat
from operator import attrgetter
from typing import Any, Self, TypedDict
lazy from decimal import Decimal

import msgspec

from mapreduce.errors import UsageError, shorten
from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats.fields import NoSuchField, TooDeep, field_of
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.kernels.formats.swelling import size_as_json, size_as_str
from mapreduce.kernels.text.lines import is_utf8, split_lines
from mapreduce.storage.store import InputFile
lazy from mapreduce.inputs.formats.cell_types import BadCell, convert_record, convert_records

_decode = msgspec.json.Decoder().decode
_ARRAY = "an array has no fields; jq -c '.[]' puts each of its items on a line"
_INDENTED_REMEDIES = {
    "[": "jq -c '.[]' puts each item of an indented array on a line",
    "{": "jq -c . puts each indented object on a line",
}
_REFUSALS = (ValueError, RecursionError, msgspec.DecodeError, NoSuchField, TooDeep)
_BLANK = object()


class JsonlReader(Reader):
    """Decodes a window at once, and line by line only if one of its lines is irregular."""

    _decimal_paths: tuple[str, ...] = ()  # whose digits whole rows keep, under the path's name

    def of_whole_rows(self) -> Self:
        whole = super().of_whole_rows()
        whole._decimal_paths = tuple(n for n in self._decimals() if n in (self.wanted or ()))
        return whole

    def _decimals(self) -> list[str]:
        return [name for name, kind in (self.types or {}).items() if kind is Decimal]

    def parsed_size(self, data: memoryview) -> int:
        return int(size_as_json(data))

    def text_size(self, data: memoryview) -> int:
        """A value is held beside its text, all of which one escaped emoji makes wide."""
        size = self.parsed_size(data)
        return size + max(min(size, 4 * len(data)), int(size_as_str(data)))

    def check_schema(self) -> None:
        if self.types is None or not all(name in self.types for name in self.wanted or ()):
            raise UsageError(
                'JSON has no schema, so .arrow() needs the type of each column: types={"id": int}'
            )

    def for_arrow(self, file: InputFile) -> Reader:
        if self.wanted is not None:
            return self
        reader, types = copy(self), self.types or {}
        reader.types = types | {name: types.get(name, str) for name, _ in file.partition}
        reader.columns = tuple(reader.types)
        return reader

    def parse(self, window: Window, reading: Reading) -> Batch:
        if self._decimal_paths or self._decimals():
            return self._parse_line_by_line(window, reading)
        try:
            return Batch(self._typed(list(self._values(window, Any))), window.place, window)
        except _REFUSALS:
            pass  # what the error holds on to is freed before the second try
        return self._parse_line_by_line(window, reading)

    def _typed(self, records: list[Any]) -> list[Any]:
        return convert_records(records, self.types, self.field) if self.types else records

    def text(self, window: Window, reading: Reading) -> Text:
        if self.columns is not None or self.types:
            return self.parse(window, reading)
        try:
            lines = [text.encode() if text else b"" for text in self._values(window, str | None)]
            return b"\n".join([*lines, b""])
        except _REFUSALS:
            pass
        return self.parse(window, reading)

    def _values(self, window: Window, kind: Any) -> Iterator[Any]:
        """Decode regular lines with no Python code for each. Anything else is refused."""
        # msgspec's own `decode_lines` would accept two values on a line, or one across two.
        lines = split_lines(window.data, None, False)
        if self.field is None and self.columns is None:
            return map(_decoder(None, kind), lines)
        self._check_encoding(window)  # msgspec does not check the fields that it passes over
        if self.field is not None:
            wanted = attrgetter(".".join(["wanted"] * len(self.field.split("."))))
            return map(wanted, map(_decoder(self.field, kind), lines))
        columns = self.columns or ()
        if any("." in name for name in columns):
            return map(self._selected, map(_paths_decoder(columns), lines))
        rows = map(msgspec.structs.astuple, map(_row_decoder(columns), lines))
        return map(dict, map(zip, repeat(columns), rows))

    def _check_encoding(self, window: Window) -> None:
        if self.errors == "strict" and not is_utf8(window.data):
            self.decode(window)  # which fails, and knows where

    def _selected(self, record: Any) -> Any:
        if self.columns is not None:
            return {name: field_of(record, name) for name in self.columns}
        return record if self.field is None else field_of(record, self.field)

    def _converted(self, record: Any, line: bytes) -> Any:
        if not self.types and not self._decimal_paths:
            return record
        if (decimals := self._decimals()) or self._decimal_paths:
            exact = self._selected(json.loads(_as_str(line), parse_float=str))  # every digit
            if self.field is not None:
                record = exact
            elif isinstance(record, dict):
                record |= {name: exact[name] for name in decimals if name in exact}
                record |= {path: field_of(exact, path) for path in self._decimal_paths}
        return convert_record(record, self.types or {}, self.field)

    def _parse_line_by_line(self, window: Window, reading: Reading) -> Batch:
        self._check_encoding(window)
        records, positions = [], []
        for position, line in enumerate(split_lines(window.data, None, False)):
            record = None
            try:
                if (record := _loads(line) if line else _BLANK) is _BLANK:
                    reading.skips.passed_over["empty_rows"] += 1
                    continue
                records.append(self._converted(self._selected(record), line))
                positions.append(position)
            except _REFUSALS as error:
                text = _as_str(line)
                reason = _explain(error, text, record)
                reading.skip(window.place(position), reason, text, self.skip_bad)
        return Batch(records, window.place, window, positions)


@cache
def _row_decoder(columns: tuple[str, ...]) -> Callable[[bytes], Any]:
    names = {f"column{number}": name for number, name in enumerate(columns)}
    return msgspec.json.Decoder(msgspec.defstruct("Row", list(names), rename=names)).decode


@cache
def _paths_decoder(columns: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Return what builds only the members that one of `columns` could start with."""
    starts = (start for name in columns for start in accumulate(name.split("."), "{}.{}".format))
    row = TypedDict("row", dict.fromkeys(starts, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(row).decode


@cache
def _decoder(field: str | None, kind: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(kind if field is None else _holder(field.split("."), kind)).decode


def _holder(path: list[str], kind: Any) -> Any:
    """Return a type that builds only what lies on `path`, each step as its attribute `wanted`."""
    if not path:
        return kind
    # A name with dots of its own would come before the path, so no value of one is accepted.
    rivals = {f"rival{end}": ".".join(path[:end]) for end in range(2, len(path) + 1)}
    fields: list[Any] = [("wanted", _holder(path[1:], kind))]
    fields += [(name, _Nothing, None) for name in rivals]
    return msgspec.defstruct("Holder", fields, rename={"wanted": path[0], **rivals}, gc=False)


class _Nothing:
    """No JSON value has this type."""


def _loads(line: bytes) -> Any:
    try:
        return _decode(line)
    except _REFUSALS:
        text = _as_str(line)
    # msgspec refuses NaN and lone surrogates, which json writes.
    return json.loads(text) if text and not text.isspace() else _BLANK


def _as_str(line: bytes) -> str:
    return line.decode(errors="replace").lstrip("\ufeff")  # `cat` leaves each file's BOM


def _explain(error: Exception, line: str, record: Any) -> str:
    if isinstance(error, NoSuchField):
        return f"{_ARRAY if isinstance(record, list) else error}; the line is {shorten(line)}"
    if isinstance(error, BadCell):
        return str(error)
    if isinstance(error, RecursionError | TooDeep):
        return f"{TooDeep()}: {shorten(line)}"
    return _malformed(line, error)


def _malformed(line: str, error: Exception) -> str:
    why = (
        f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    )
    remedy = _INDENTED_REMEDIES.get(line.strip(), "each line must be one whole value")
    return f"not JSON ({why}): {shorten(line)}; {remedy}"
