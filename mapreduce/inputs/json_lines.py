"""JSONL: one JSON value on each line."""

import json
from operator import itemgetter
from typing import Any

import msgspec

from mapreduce.errors import shorten
from mapreduce.inputs.readers import NoSuchField, Reader, field_of
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.windows import Window
from mapreduce.kernels.text import split_lines

_decode = msgspec.json.Decoder().decode
_REFUSALS = (ValueError, RecursionError, msgspec.DecodeError)


class JsonlReader(Reader):
    def parse(self, window: Window, reading: Reading) -> Batch:
        try:
            records = map(_decode, split_lines(window.data, None, False))
            if self.field is not None:
                records = map(itemgetter(self.field), records)
            return Batch(list(records), window.place)
        except (*_REFUSALS, KeyError, TypeError):
            return self._parse_with_care(window, reading)

    def _parse_with_care(self, window: Window, reading: Reading) -> Batch:
        records, positions = [], []
        for position, line in enumerate(self.lines(window)):
            if not line or line.isspace():
                continue
            try:
                record = _loads(line)
                records.append(record if self.field is None else field_of(record, self.field))
                positions.append(position)
            except NoSuchField as error:
                reason = f"{error}; the line is {shorten(line)}"
                reading.skips.add(window.place(position), reason, self.skip_bad)
            except _REFUSALS as error:
                reading.skips.add(window.place(position), _malformed(line, error), self.skip_bad)
        return Batch(records, window.place, positions)


def _loads(line: str) -> Any:
    try:
        return _decode(line)
    except _REFUSALS:
        return json.loads(line)  # msgspec refuses NaN and lone surrogates, which json writes


def _malformed(line: str, error: Exception) -> str:
    why = (
        f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    )
    return f"not JSON ({why}): {shorten(line)}; each line must be one whole value"
