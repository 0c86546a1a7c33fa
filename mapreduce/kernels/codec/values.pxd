cimport cython
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer

# The first byte of a value. A byte below INT32 is that integer itself.
cdef enum:
    INT32 = 0xE0
    INT64
    FLOAT
    PARTIAL_SUM
    NONE
    FALSE
    TRUE
    ASCII
    TEXT
    BYTES
    TUPLE
    LIST
    DICT
    PICKLED
    ORIGINAL  # not a value: the key as the mapper gave it, which may come before one

cdef Size write_integer(Ptr at, i64 number) noexcept
cdef Size write_float(Ptr at, f64 number) noexcept
cdef Done write_sum(Buffer out, f64 total, f64 error) except -1
cdef Done write_header(Buffer out, u8 tag, Size size) except -1
cdef bint read_sum(Ptr at, f64* total, f64* error) noexcept
cdef bint read_integer(Ptr at, i64* number) noexcept
cdef bint read_float(Ptr at, f64* number) noexcept
cdef i64 read_count(Ptr at) noexcept
cdef bint fits_integer(object number, i64* integer) except -1
cdef Ptr skip_original(Ptr at) noexcept

@cython.final
cdef class Codec:
    cdef object dumps, loads
    cdef Ptr at
    cdef Done write(self, Buffer out, object value) except -1
    cdef Done write_original(self, Buffer out, object key) except -1
    cdef object read(self, Ptr at)
    cdef object read_original(self, Ptr at)
    cdef bint _write(self, Buffer out, object value, int depth) except -1
    cdef bint _write_items(self, Buffer out, u8 tag, object items, int depth) except -1
    cdef bint _write_dict(self, Buffer out, object items, int depth) except -1
    cdef object _read(self)
    cdef object _read_sized(self, u8 tag, Size size)
    cdef object _read_container(self, u8 tag, Size size)
