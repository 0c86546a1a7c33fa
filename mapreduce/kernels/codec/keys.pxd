from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.codec.values cimport Codec

# The first byte of a key, in the order that unlike types sort in.
cdef enum:
    END = 0x00  # of a tuple, text or bytes
    NO_KEY
    MINUS_INFINITY
    HUGE_NEGATIVE
    NEGATIVE = 0x0F  # minus the number of bytes that follow
    POSITIVE = 0x10  # plus the number of bytes that follow
    HUGE_POSITIVE = 0x19
    PLUS_INFINITY
    NOT_A_NUMBER
    STRING
    BINARY
    NUMBERED  # plus the kind: a date, a time or a UUID, as a number
    SEQUENCE = 0x30

cdef bint write_key(Buffer out, object key) except -1
cdef Size key_size(Ptr key, Size size) noexcept
cdef object read_key(Ptr key)
cdef object original_key(Ptr key, Ptr value, Codec codec)
cdef Done write_utf8_key(Buffer out, Ptr text, Size size, Size readable) except -1
cdef Done write_utf8_keys(
    Buffer out, Ptr text, Size readable, u32* offsets, Size count, Spans spans
) except -1
cdef Done write_integer_key(Buffer out, i64 key) except -1
cdef bint write_float_key(Buffer out, f64 key) except -1
