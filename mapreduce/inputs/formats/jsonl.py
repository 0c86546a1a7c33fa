"""JSONL: one JSON value on each line."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec

from mapreduce.errors import shorten
from mapreduce.inputs.fields import NoSuchField, field_of
from mapreduce.inputs.readers import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.inputs.windows import Window
from mapreduce.kernels.text import split_lines

_decode = msgspec.json.Decoder().decode
_ARRAY = "an array has no fields; jq -c '.[]' puts each of its items on a line"
_UNFOLDING = {
    "[": "jq -c '.[]' puts each item of an indented array on a line",
    "{": "jq -c . puts each indented object on a line",
}
_REFUSALS = (ValueError, RecursionError, msgspec.DecodeError)


class JsonlReader(Reader):
    def parse(self, window: Window, reading: Reading) -> Batch:
        try:
            return Batch(list(self._values(window, Any)), window.place, window)
        except _REFUSALS:
            return self._parse_with_care(window, reading)

    def text(self, window: Window, reading: Reading) -> Text:
        try:
            lines = [text.encode() if text else b"" for text in self._values(window, str | None)]
            return b"\n".join([*lines, b""])
        except _REFUSALS:
            return self.parse(window, reading)

    def _values(self, window: Window, kind: Any) -> Iterator[Any]:
        """Decode regular lines with no Python code for each. Anything else is refused."""
        # msgspec's own `decode_lines` would accept two values on a line, or one across two.
        values = map(_decoder(self.field, kind), split_lines(window.data, None, False))
        if self.field is None:
            return values
        self.decode(window)  # msgspec does not check the fields that it passes over
        return map(attrgetter(".".join(["wanted"] * len(self.field.split(".")))), values)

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
                cause = _ARRAY if isinstance(record, list) else error
                reason = f"{cause}; the line is {shorten(line)}"
                reading.skips.add(window.place(position), reason, self.skip_bad)
            except _REFUSALS as error:
                reading.skips.add(window.place(position), _malformed(line, error), self.skip_bad)
        return Batch(records, window.place, window, positions)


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


def _loads(line: str) -> Any:
    try:
        return _decode(line)
    except _REFUSALS:
        return json.loads(line)  # msgspec refuses NaN and lone surrogates, which json writes


def _malformed(line: str, error: Exception) -> str:
    why = (
        f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    )
    remedy = _UNFOLDING.get(line.strip(), "each line must be one whole value")
    return f"not JSON ({why}): {shorten(line)}; {remedy}"
