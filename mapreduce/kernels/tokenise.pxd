from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.table cimport Items

cdef enum:
    HOT_BITS = 15

ctypedef struct Scan:
    Ptr text
    Size size
    Size at
    Size start  # of the token that runs on into the block at `at`
    u64 carry  # 1 if one does

cdef Size hot_place(Ptr token, Size size, u64 seed, Items key) noexcept

cdef class Tokeniser:
    cdef bint lines
    cdef Buffer tail
    cdef Items hot
    cdef u64 seed
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _scan(self, Ptr text, Size size) except? -1
