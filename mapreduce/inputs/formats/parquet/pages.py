"""What a Parquet column will take in memory, from the page headers that pyarrow keeps to itself."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

lazy import pyarrow

from mapreduce.kernels.formats.string_columns import longest_entry, longest_list
from mapreduce.resources.sizes import KIB
from mapreduce.storage.thrift import read_varint

# The fields of a page's header, and the encodings, as parquet.thrift numbers them.
_SIZE, _STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_VALUES, _ENCODING, _ENCODING_V2, _LEVELS_ENCODING, _LEVELS_SIZE_V2 = 1, 2, 4, 4, 6
_BY_DICTIONARY, _BY_PREFIX, _BY_RUNS = (2, 8), 7, 3
# The types of Thrift's compact protocol that a header has.
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
_CODECS = {"SNAPPY": "snappy", "GZIP": "gzip", "BROTLI": "brotli", "ZSTD": "zstd", "LZ4": "lz4_raw"}
_LEAST_VALUE = 8  # however tightly a number is packed, it comes out this wide
# No header says where lists end, so pages are unpacked to see, once this many batches' room is at
# stake. Until then a page is taken to hold the lists below.
_UNMEASURED, _LISTS_A_PAGE = 4, 128
_LEAST_BATCH = 32 * KIB  # that is worth a call to pyarrow


class Footprint(NamedTuple):
    """The bytes of memory that reading one column of a row group takes."""

    pages: int  # the largest one, both buffered and unpacked, and the dictionary
    read: int  # the largest as it is stored, which is held once more while it is being read
    row: float  # the most that a row adds to a batch, beyond the pages at the batch's two ends


class _Page(NamedTuple):
    start: int
    stored_size: int
    size: int
    values: int
    encoding: int | None  # None for the dictionary
    header: dict[int, Any]


def measure(stream: io.BufferedIOBase, column: Any, lists: int, room: int) -> Footprint:
    """Measure one column of a row group, as closely as it takes to tell what fits in `room`."""
    pages = _pages(stream, column)
    may_swell = lists or "DELTA_BYTE_ARRAY" in column.encodings
    if column.total_uncompressed_size <= room and not may_swell:
        pages = islice(pages, 1)
    largest, read, dictionary, entry, row, total = 0, 0, 0, _LEAST_VALUE, 0.0, 0.0
    for page in pages:
        largest, read = max(largest, page.stored_size + page.size), max(read, page.stored_size)
        if page.encoding is not None:
            total += page.values * _value_size(page, entry)
            values = max(page.values / _LISTS_A_PAGE, 1) if lists else 1
            if lists and total > _UNMEASURED * room and page.size <= 4 * room:
                values = _longest_list(stream, page, column.compression, lists)
            row = max(row, values * _value_size(page, entry))
            continue
        dictionary = page.size
        if column.physical_type == "BYTE_ARRAY":
            # Taking each entry for the whole page costs nothing, but may leave batches tiny.
            is_loose = lists or page.values * _LEAST_BATCH > room
            looks = is_loose and page.size <= 4 * room
            entry = _longest_entry(stream, page, column.compression) if looks else page.size
    return Footprint(largest + dictionary, read, max(row, entry))


def _value_size(page: _Page, entry: int) -> float:
    if page.encoding in _BY_DICTIONARY:
        return entry
    if page.encoding == _BY_PREFIX:  # every value may repeat one that fills the page
        return page.size
    return max(page.size / max(page.values, 1), _LEAST_VALUE)


def _longest_entry(stream: io.BufferedIOBase, page: _Page, codec: str) -> int:
    data = _unpacked(stream, page, codec)
    return page.size if data is None else max(int(longest_entry(data)), _LEAST_VALUE)


def _longest_list(stream: io.BufferedIOBase, page: _Page, codec: str, lists: int) -> int:
    """Count the values in the page's longest row; all of them, if its levels cannot be read."""
    if _DATA_V2 in page.header:  # whose levels are never compressed
        stream.seek(page.start)
        levels = memoryview(stream.read(page.header[_DATA_V2][_LEVELS_SIZE_V2]))
    elif page.header[_DATA][_LEVELS_ENCODING] == _BY_RUNS and (
        data := _unpacked(stream, page, codec)
    ):
        levels = data[4 : 4 + int.from_bytes(data[:4], "little")]
    else:
        return page.values
    return int(longest_list(levels, lists.bit_length(), page.values))


def _unpacked(stream: io.BufferedIOBase, page: _Page, codec: str) -> memoryview | None:
    if codec != "UNCOMPRESSED" and codec not in _CODECS:  # Hadoop's LZ4, which pyarrow hides
        return None
    stream.seek(page.start)
    data = stream.read(page.stored_size)
    if codec in _CODECS:
        data = pyarrow.decompress(data, page.size, _CODECS[codec])
    return memoryview(data)


def _pages(stream: io.BufferedIOBase, column: Any) -> Iterator[_Page]:
    at = min(column.dictionary_page_offset or column.data_page_offset, column.data_page_offset)
    missing = column.num_values
    while missing > 0:
        stream.seek(at)
        header = _read_struct(stream)
        place = stream.tell(), header[_STORED_SIZE], header[_SIZE]
        at = stream.tell() + header[_STORED_SIZE]
        if _DICTIONARY in header:
            yield _Page(*place, header[_DICTIONARY][_VALUES], None, header)
        elif data := header.get(_DATA) or header.get(_DATA_V2):
            missing -= data[_VALUES]
            encoding = data[_ENCODING if _DATA in header else _ENCODING_V2]
            yield _Page(*place, data[_VALUES], encoding, header)


def _read_struct(stream: io.BufferedIOBase) -> dict[int, Any]:
    """Return the integers and structs in a struct, by the numbers of their fields."""
    fields: dict[int, Any] = {}
    number = 0
    while tag := stream.read(1)[0]:
        step, kind = divmod(tag, 16)
        number = number + step if step else read_varint(stream) // 2
        if kind in _INTEGERS:
            fields[number] = read_varint(stream) // 2  # the low bit is a sign
        elif kind == _STRUCT:
            fields[number] = _read_struct(stream)
        elif kind == _BINARY:
            stream.seek(read_varint(stream), io.SEEK_CUR)
        elif kind not in _BOOLEANS:
            raise LookupError(kind)
    return fields
