"""Text out of pyarrow's columns, with no Python object for each value.

Nothing here makes an array or a scalar of Python values, for which pyarrow would import pandas.
"""

import re
from functools import cache
from importlib.util import find_spec
from typing import Any

from mapreduce.sizes import MIB

MEMORY = 64 * MIB  # of the library, once loaded
LARGEST_WINDOW = 2 * MIB  # of CSV, which is copied several times over
_LARGE = 16 * MIB
_PAST_THE_END = 1 << 40


@cache
def is_installed() -> bool:
    return find_spec("pyarrow") is not None


def release_large_buffers() -> None:
    """Hand back what pyarrow has outgrown, which its allocator would keep for a while."""
    import pyarrow

    if pyarrow.total_allocated_bytes() > _LARGE:
        pyarrow.default_memory_pool().release_unused()


def is_text(values: Any) -> bool:
    return str(getattr(values, "type", None)) in ("string", "large_string")


def as_lines(values: Any) -> memoryview:
    """Return an array of strings as UTF-8, a line for each. A null is an empty line."""
    import pyarrow.compute

    if not len(values):
        return memoryview(b"")
    if values.null_count:
        buffers = [None, pyarrow.py_buffer(bytes(16)), pyarrow.py_buffer(b"")]
        values = values.fill_null(pyarrow.Array.from_buffers(values.type, 1, buffers)[0])
    lines = pyarrow.compute.binary_replace_slice(values, _PAST_THE_END, _PAST_THE_END, "\n")
    return memoryview(lines.buffers()[2]).cast("B")


def csv_column(text: bytes, delimiter: str, width: int, column: int) -> memoryview | None:
    """Return a column of the rows that are not empty as lines, or None if any is irregular."""
    import pyarrow.compute
    import pyarrow.csv

    # pyarrow lets stray quotes pass, and some of its versions lose their place at a NUL.
    if b"\0" in text or not _well_quoted(delimiter).fullmatch(text):
        return None
    source = pyarrow.BufferOutputStream()  # its threads must not be left holding Python's memory
    source.write(b"\n")  # or it would drop a U+FEFF that starts the first row
    source.write(text)
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            source.getvalue(),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(text) + 2, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = [chunked.chunk(0) for chunked in table.combine_chunks().columns]
    values = columns[column]
    if values.null_count:
        values = values.filter(pyarrow.compute.coalesce(*columns).is_valid())
    return as_lines(values)


@cache
def _well_quoted(delimiter: str) -> re.Pattern[bytes]:
    """Match text in which a field that starts with a quote also ends with the closing one."""
    inside = rf"[^{re.escape(delimiter)}\r\n]"
    quote = rf'(?<!{inside})(?:"[^"]*+")+(?!{inside})|(?<={inside})"'
    return re.compile(rf'[^"]*+(?:(?:{quote})[^"]*+)*'.encode())
