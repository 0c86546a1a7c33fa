"""Arrow and NumPy arrays that a mapper yields: where their data lies, or else their items."""

import sys
from itertools import repeat
from typing import Any, NamedTuple

lazy import pyarrow

from mapreduce.callbacks.key_types import is_array
from mapreduce.callbacks.tables import is_table
from mapreduce.errors import RecordError, shorten
lazy from mapreduce.callbacks.arrow_types import in_microseconds

_TEXT_WIDTHS = {"string": 4, "large_string": 8}
_NUMBERS = {"int64": "integer", "double": "float", "date32[day]": "date"}
_WIDENED = {
    **dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16", "uint32"], "int64"),
    "float": "double",
    "string_view": "large_string",
}


class Layout(NamedTuple):
    """An array of 64-bit numbers, of 32-bit days or of text, as Arrow lays it out."""

    kind: str
    data: Any  # a buffer
    start: int = 0  # the first row's position in each buffer
    validity: Any = None  # a bit for each row, unless none is null
    offsets: Any = None  # of text
    offset_width: int = 0
    indices: Layout | None = None  # of each row's item, in a dictionary-encoded array


def gather(given: Any, lengths: set[int]) -> Any:
    """Return `given` with each array in it made contiguous, and note their lengths."""
    if type(given) is tuple:
        return tuple(gather(item, lengths) for item in given)
    if not is_array(given):
        if _has_rows(given):
            raise RecordError(
                f"beside an array of keys, every key would get all of this {type(given).__name__}; "
                "yield an array of one dimension, a tuple of such or a scalar, or zip the keys "
                "with their values and yield those pairs"
            )
        return given
    if not _is_numpy(given) and not isinstance(given, pyarrow.Array):
        chunked = given if isinstance(given, pyarrow.ChunkedArray) else pyarrow.chunked_array(given)
        given = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
    lengths.add(len(given))
    return given


def _has_rows(given: object) -> bool:
    """Say whether something that is no array looks meant as a value for each row."""
    if isinstance(given, dict):
        return any(map(is_array, given.values()))
    return isinstance(given, list) or is_table(given) or getattr(given, "ndim", 0) > 0


def common_length(lengths: set[int]) -> int:
    if len(lengths) > 1:
        raise RecordError(f"the arrays of a pair must be equally long, not {shorten(lengths)}")
    return lengths.pop()


def layout_of(array: Any) -> Layout | None:
    """Return None for an array that the kernels cannot read."""
    if _is_numpy(array):
        return _numpy_layout(array)
    if isinstance(array, pyarrow.DictionaryArray):
        items, indices = layout_of(array.dictionary), array.indices
        if items is None or items.indices or indices.type == pyarrow.uint64():
            return None
        if indices.type == pyarrow.int32():  # the usual kind is read as it is, as days are
            return items._replace(indices=layout_of(indices.view(pyarrow.date32())))
        return items._replace(indices=layout_of(indices))
    name = str(array.type)
    if name in _WIDENED:
        return layout_of(array.cast(_WIDENED[name]))
    if name not in _TEXT_WIDTHS and name not in _NUMBERS:
        return None
    validity, *offsets, data = array.buffers()
    layout = Layout(_NUMBERS.get(name, "text"), data or b"", array.offset)
    layout = layout._replace(validity=validity if array.null_count else None)
    return (
        layout._replace(offsets=offsets[0], offset_width=_TEXT_WIDTHS[name]) if offsets else layout
    )


def _numpy_layout(array: Any) -> Layout | None:
    kind, size = array.dtype.kind, array.dtype.itemsize
    if type(array) is not sys.modules["numpy"].ndarray:  # a masked one, say
        return None
    if kind == "i" or (kind == "u" and size < 8):
        return Layout("integer", array.astype("=i8", order="C", copy=False))
    if kind == "f" and size <= 8:
        return Layout("float", array.astype("=f8", order="C", copy=False))
    return None


def items_of(given: Any, length: int) -> Any:
    """Return an iterable of what `given` is in each row."""
    if type(given) is tuple and given:
        return zip(*(items_of(item, length) for item in given), strict=True)
    if not is_array(given):
        return repeat(given, length)
    if not _is_numpy(given):
        return in_microseconds(given).to_pylist()
    return given if given.dtype.kind in "Mm" else given.tolist()  # which makes ints of some times


def _is_numpy(array: object) -> bool:
    return isinstance(array, getattr(sys.modules.get("numpy"), "ndarray", ()))
