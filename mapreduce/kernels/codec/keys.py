"""The one encoding of keys: equal keys get equal bytes, and the bytes sort as the keys do.

No encoding is a prefix of another, so a sort suffix can simply follow its group key.

    number   2 * floor(x), plus 1 if there is a fraction, in as few big-endian bytes as the tag
             says; with a fraction, the float's own bits follow, flipped so that they sort, then
             the decimal places of a Decimal that lies just above that float, and END
    str      UTF-8 with 1 added to each byte, then END
    bytes    with 0 as 1 1 and 1 as 1 2, then END
    date     the number of its day; a datetime, time or timedelta, of its microsecond
    tuple    its items, then END
"""

from typing import Any

import cython
from cython import NULL, address, cast, cfunc, declare, exceptval, inline
from cython.cimports.libc.math import floor, isinf, isnan
from cython.cimports.libc.string import memchr, memcpy, strlen
from cython.cimports.mapreduce.kernels.c_types import (
    EACH_BYTE,
    PADDING,
    TOP_BIT,
    Done,
    Flag,
    Number,
    Ptr,
    Size,
    Span,
    Spans,
    ascii_data,
    f64,
    i64,
    is_ascii,
    leading_zeros,
    new_text,
    swap_bytes,
    u8,
    u32,
    u64,
)
from cython.cimports.mapreduce.kernels.codec.keys import (
    BINARY,
    END,
    HUGE_NEGATIVE,
    HUGE_POSITIVE,
    MINUS_INFINITY,
    NEGATIVE,
    NO_KEY,
    NOT_A_NUMBER,
    NUMBERED,
    PLUS_INFINITY,
    POSITIVE,
    SEQUENCE,
    STRING,
)
from cython.cimports.mapreduce.kernels.codec.values import ORIGINAL, Codec, fits_integer
from cython.cimports.mapreduce.kernels.memory import Buffer

from mapreduce.callbacks import key_types
from mapreduce.errors import RecordError

DEEPEST = declare(cython.const[cython.int], 100)


def write_key(out: Buffer, key: object) -> Flag:
    """Append the encoding of `key`, and say whether reading it gives back the very same key."""
    if type(key) is str:  # spared the large frame of `_write`
        _write_text(out, key)
        return True
    return _write(out, key, 0)


def write_utf8_key(out: Buffer, text: Ptr, size: Size, readable: Size) -> Done:
    """Append a str, given as UTF-8 that starts `readable` bytes before the end of its buffer."""
    if out.size + size + 34 + PADDING > out.capacity:
        out.reserve(size + 34)
    _put_utf8(out.data + out.size + 1, text, size, readable)
    out.size += size + 2


def write_utf8_keys(
    out: Buffer, text: Ptr, readable: Size, offsets: cython.pointer[u32], count: Size, spans: Spans
) -> Done:
    """Do the same for the strs between `count + 1` offsets, and note where each key lies."""
    index: Size
    out.reserve(offsets[count] - offsets[0] + 2 * count + 34)
    keys: Ptr = out.data
    at: Size = out.size
    for index in range(count):
        start: Size = offsets[index]
        size: Size = offsets[index + 1] - start
        _put_utf8(keys + at + 1, text + start, size, readable - start)
        spans[index] = Span(at, at + size + 2)
        at += size + 2
    out.size = at


@cfunc
@inline
@exceptval(check=False)
def _put_utf8(at: Ptr, text: Ptr, size: Size, readable: Size) -> Done:
    index: Size
    (at - 1)[0] = STRING
    if size <= 32 <= readable:  # a fixed length leaves no branch to mispredict
        word: u64 = 0
        for index in range(0, 32, 8):
            memcpy(address(word), text + index, 8)
            word += EACH_BYTE
            memcpy(at + index, address(word), 8)
    else:
        for index in range(size):
            at[index] = text[index] + 1
    at[size] = END


def write_integer_key(out: Buffer, key: i64) -> Done:
    return _write_doubled(out, 2 * key) if key >> 62 == key >> 63 else _write_huge(out, key, b"")


@cfunc
def _write(out: Buffer, key: Any, depth: cython.int) -> Flag:
    if type(key) is str:
        _write_text(out, key)
    elif type(key) is int:
        _write_int(out, key)
    elif type(key) is tuple:
        return _write_tuple(out, key, depth + 1)
    elif type(key) is float:
        return write_float_key(out, key)
    elif type(key) is bytes:
        out.append_byte(BINARY)
        out.append_bytes(key.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1"))
        out.append_byte(END)
    elif key is None:
        out.append_byte(NO_KEY)
    elif type(key) is bool:
        _write_doubled(out, 2 if key else 0)
        return False
    elif type(key) in key_types.NUMBERED:
        kind, number, exact = key_types.number_of(key)
        _write_numbered(out, kind, number)
        return exact
    else:
        return _write_rare(out, key, depth)
    return True


@cfunc
def _write_rare(out: Buffer, key: object, depth: cython.int) -> Flag:
    plain, exact = key_types.plain_key(key)
    if type(plain) is key_types.Numbered:
        _write_numbered(out, plain.kind, plain.number)
    elif type(plain) is not key_types.Fractional:
        return _write(out, plain, depth) and exact
    elif -(1 << 62) <= plain.floor < 1 << 62:
        _write_fractional(out, plain.floor, plain.below, plain.digits)
    else:
        _write_huge(out, plain.floor, plain.digits)
    return exact


@cfunc
def _write_numbered(out: Buffer, kind: u8, number: object) -> Done:
    out.append_byte(NUMBERED + kind)
    _write_int(out, number)


@cfunc
def _write_tuple(out: Buffer, key: tuple[object, ...], depth: cython.int) -> Flag:
    if depth > DEEPEST:
        raise RecordError(f"a key's tuples nest more than {DEEPEST} deep")
    exact: Flag = True
    out.append_byte(SEQUENCE)
    for item in key:
        exact &= _write(out, item, depth)
    out.append_byte(END)
    return exact


@cfunc
@inline
def _write_text(out: Buffer, key: str) -> Done:
    if is_ascii(key):
        _write_raised(out, ascii_data(key), len(key))
    else:
        encoded: bytes = key.encode("utf-8", "surrogatepass")
        _write_raised(out, encoded, len(encoded))


@cfunc
@inline
def _write_raised(out: Buffer, data: Ptr, size: Size) -> Done:
    """`data` lies in a Python object, whose header makes the 8 bytes before it readable."""
    word: u64 = 0
    if out.size + size + 2 + PADDING > out.capacity:
        out.reserve(size + 2)
    at: Ptr = out.data + out.size + 1
    out.size += size + 2
    (at - 1)[0] = STRING
    while size > 8:
        memcpy(address(word), data, 8)
        word += EACH_BYTE  # UTF-8 has no 255 to carry
        memcpy(at, address(word), 8)
        at, data, size = at + 8, data + 8, size - 8
    memcpy(address(word), data + size - 8, 8)
    word = (word >> (64 - 8 * size & 63)) + EACH_BYTE
    memcpy(at, address(word), 8)
    at[size] = END


@cfunc
def _write_int(out: Buffer, key: Any) -> Done:
    integer: i64 = 0
    if fits_integer(key, address(integer)) and integer >> 62 == integer >> 63:
        return _write_doubled(out, 2 * integer)
    _write_huge(out, key, b"")


@cfunc
def _write_huge(out: Buffer, key: Any, places: bytes) -> Done:
    size = (key.bit_length() + 8) // 8
    out.append_byte(HUGE_NEGATIVE if key < 0 else HUGE_POSITIVE)
    if key < 0:
        # Longer negative numbers sort first, and among equally long ones the lower.
        out.append_bytes((~size).to_bytes(4, signed=True) + key.to_bytes(size, signed=True))
    else:
        out.append_bytes(size.to_bytes(4) + key.to_bytes(size))
    out.append_bytes(places)
    out.append_byte(END)


@cfunc
@inline
def _write_doubled(out: Buffer, doubled: i64) -> Done:
    magnitude: u64 = ~doubled if doubled < 0 else doubled
    size: Size = 8 - leading_zeros(magnitude | 1) // 8
    digits: u64 = swap_bytes(cast(u64, doubled) << 64 - 8 * size)
    at: Ptr = out.extend(1 + size)
    at[0] = NEGATIVE - size if doubled < 0 else POSITIVE + size
    memcpy(at + 1, address(digits), 8)


def write_float_key(out: Buffer, key: f64) -> Flag:
    if isnan(key) or isinf(key):
        out.append_byte(
            NOT_A_NUMBER if isnan(key) else PLUS_INFINITY if key > 0 else MINUS_INFINITY
        )
        return True
    if key == floor(key):
        _write_int(out, int(cast(object, key)))
        return False
    _write_fractional(out, cast(i64, floor(key)), key, b"")
    return True


@cfunc
def _write_fractional(out: Buffer, integer: i64, floating: f64, places: bytes) -> Done:
    number: Number
    _write_doubled(out, 2 * integer + 1)
    number.floating = floating
    bits: u64 = swap_bytes(~number.integer if floating < 0 else number.integer ^ TOP_BIT)
    out.append(cast(Ptr, address(bits)), 8)
    out.append_bytes(places)
    out.append_byte(END)


def key_size(key: Ptr, size: Size) -> Size:
    """Return the size of the first key in `size` bytes, or all of them if it is cut short."""
    at: Size = 0
    open_tuples: Size = 0
    while at < size:
        tag: u8 = key[at]
        at += 1 + _size_after_tag(key + at, size - at - 1)
        open_tuples += (tag == SEQUENCE) - (tag == END)
        if not open_tuples and not NUMBERED <= tag < SEQUENCE:
            break
    return min(at, size)


@cfunc
@inline
@exceptval(check=False)
def _size_after_tag(at: Ptr, left: Size) -> Size:
    tag: u8 = at[0]
    size: Size = 0
    if HUGE_NEGATIVE <= tag <= HUGE_POSITIVE:
        size = _size_of_floor(at)
        if HUGE_NEGATIVE < tag < HUGE_POSITIVE:
            if not at[size] & 1:
                return size
            size += 8
    elif tag not in (STRING, BINARY):
        return 0
    end: Ptr = cast(Ptr, memchr(at + 1 + size, END, left - size)) if size < left else NULL
    return end - at if end else left


@cfunc
@inline
@exceptval(check=False)
def _size_of_floor(at: Ptr) -> Size:
    tag: u8 = at[0]
    if tag in (HUGE_NEGATIVE, HUGE_POSITIVE):
        length: cython.uint = cast(cython.uint, at[1]) << 24 | at[2] << 16 | at[3] << 8 | at[4]
        return 4 + cast(Size, length if tag == HUGE_POSITIVE else ~length)
    return NEGATIVE - tag if tag < POSITIVE else tag - POSITIVE


def original_key(key: Ptr, value: Ptr, codec: Codec) -> object:
    """Return a record's key as the mapper gave it, such as `True` for 1."""
    return codec.read_original(value) if value[0] == ORIGINAL else read_key(key)


def read_key(key: Ptr) -> object:
    return _read(address(key))


@cfunc
def _read(cursor: cython.pointer[Ptr]) -> object:
    at: Ptr = cursor[0]
    tag: u8 = at[0]
    cursor[0] += 1
    if tag in (STRING, BINARY):
        size: Size = strlen(cast(cython.p_char, at + 1))
        cursor[0] += size + 1
        return _read_text(at + 1, size) if tag == STRING else _read_bytes(at + 1, size)
    if HUGE_NEGATIVE <= tag <= HUGE_POSITIVE:
        return _read_number(at, cursor)
    if tag == SEQUENCE:
        items = []
        while cursor[0][0] != END:
            items.append(_read(cursor))
        cursor[0] += 1
        return tuple(items)
    if tag >= NUMBERED:
        return key_types.from_number(tag - NUMBERED, _read(cursor))
    if tag == NO_KEY:
        return None
    return float("nan" if tag == NOT_A_NUMBER else "inf" if tag == PLUS_INFINITY else "-inf")


@cfunc
def _read_text(at: Ptr, size: Size) -> object:
    index: Size
    text = new_text(size, 127)
    data: Ptr = ascii_data(text)
    seen: u8 = 0
    for index in range(size):
        data[index] = at[index] - 1
        seen |= at[index] - 1
    # If it is not ASCII after all, the string has only served as a buffer.
    return text if seen < 128 else data[:size].decode("utf-8", "surrogatepass")


@cfunc
def _read_bytes(at: Ptr, size: Size) -> object:
    # In the encoding a 1 always opens a pair, so neither replacement can match across two.
    return b"\0".join([field.replace(b"\1\2", b"\1") for field in at[:size].split(b"\1\1")])


@cfunc
def _read_number(at: Ptr, cursor: cython.pointer[Ptr]) -> object:
    bits: u64 = 0
    number: Number
    size: Size = _size_of_floor(at)
    is_huge: Flag = at[0] in (HUGE_NEGATIVE, HUGE_POSITIVE)
    cursor[0] += size
    if not is_huge and not at[size] & 1:
        return _read_floor(at, size)
    places: bytes = cast(cython.p_char, cursor[0] + (0 if is_huge else 8))
    cursor[0] += len(places) + (1 if is_huge else 9)
    if is_huge or places:
        integer = (
            int.from_bytes(at[5 : size + 1], signed=True) if is_huge else _read_floor(at, size)
        )
        return key_types.from_digits(integer, places) if places else integer
    memcpy(address(bits), at + 1 + size, 8)
    number.integer = ~swap_bytes(bits) if at[0] < POSITIVE else swap_bytes(bits) ^ TOP_BIT
    return number.floating


@cfunc
@inline
def _read_floor(at: Ptr, size: Size) -> object:
    bits: u64 = 0
    tag: u8 = at[0]
    memcpy(address(bits), at + 1, 8)
    if tag < POSITIVE:
        return ~cast(i64, ~swap_bytes(bits) >> 64 - 8 * size) >> 1
    return cast(i64, swap_bytes(bits) >> 64 - 8 * size) >> 1


def encode(key: object) -> bytes:
    out: Buffer = Buffer()
    write_key(out, key)
    return out.data[: out.size]


def decode(encoded: bytes) -> object:
    padded: bytes = encoded + bytes(16)
    return read_key(padded)


def group_of(encoded: bytes) -> bytes:
    """Return a record's key, or the start of one, without its sort suffix."""
    padded: bytes = encoded + bytes(16)
    return encoded[: key_size(padded, len(encoded))]
