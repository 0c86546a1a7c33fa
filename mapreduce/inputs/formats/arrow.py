"""Text out of pyarrow's columns, with no Python object for each value.

Nothing here makes an array or a scalar of Python values, for which pyarrow would import pandas.
"""

from functools import cache
from importlib.util import find_spec
from typing import Any

lazy import pyarrow
lazy from pyarrow import compute, csv

from mapreduce.kernels.formats.csv import has_byte
from mapreduce.kernels.formats.string_columns import as_lines
from mapreduce.resources.sizes import MIB

MEMORY = 64 * MIB  # of the library, once loaded
LARGEST_WINDOW = 2 * MIB  # of CSV, which is copied several times over
MOST_COLUMNS = 4096  # of CSV, each of which costs some kilobytes
_LARGE = 16 * MIB


@cache
def is_installed() -> bool:
    return find_spec("pyarrow") is not None


def release_large_buffers() -> None:
    """Hand back what pyarrow has outgrown, which its allocator would keep for a while."""
    if pyarrow.total_allocated_bytes() > _LARGE:
        pyarrow.default_memory_pool().release_unused()


def is_text(values: Any) -> bool:
    return str(getattr(values, "type", None)) in ("string", "large_string")


def csv_column(
    text: memoryview, delimiter: str, width: int, column: int, has_quotes: bool = True
) -> tuple[memoryview, int] | None:
    """Return a column of well quoted rows as lines, and how many empty rows were left out.

    Return None if any row is irregular.
    """
    if has_byte(text, 0):  # some versions of pyarrow lose their place at one
        return None
    source = pyarrow.BufferOutputStream()  # its threads must not be left holding Python's memory
    source.write(b"\n")  # or it would drop a U+FEFF that starts the first row
    source.write(text)
    names = list(map(str, range(width)))
    try:
        table = csv.read_csv(
            source.getvalue(),
            csv.ReadOptions(
                column_names=names, skip_rows=1, block_size=len(text) + 2, use_threads=False
            ),
            csv.ParseOptions(
                delimiter=delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=width > 1,
            ),
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = [chunked.chunk(0) for chunked in table.combine_chunks().columns]
    values = columns[column]
    if all(each.null_count for each in columns):
        values = values.filter(compute.coalesce(*columns).is_valid())
    return as_lines(values), len(table) - len(values)
