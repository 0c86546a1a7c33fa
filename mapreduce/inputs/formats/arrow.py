"""Text out of pyarrow's columns, with no Python object for each value.

Nothing here makes an array or a scalar of Python values, for which pyarrow would import pandas.
"""

from functools import cache
from importlib.util import find_spec
from typing import Any

lazy import pyarrow

from mapreduce.resources.sizes import MIB

MEMORY = 64 * MIB  # of the library, once loaded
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
