from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.text.edges cimport EdgeFinder

ctypedef struct Hot:
    u64 key
    Number number
ctypedef Hot* Hots

cdef enum:
    HOT_BITS = 15

cdef extern from *:
    const u64 LINE_FEEDS "0x0A0A0A0A0A0A0A0AULL"

cdef u64 hot_key(Ptr token, Size size) noexcept
cdef Size hot_place(u64 key, u64 seed) noexcept

cdef class Tokeniser:
    cdef EdgeFinder finder
    cdef Buffer tail
    cdef Hots hot
    cdef u64 seed
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Size _scan(self, Ptr text, Size size) except -1
    cdef Size _take_batches(self, Ptr text, Spans spans, Size count, bint is_last) except -1
