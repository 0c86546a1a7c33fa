from mapreduce.kernels.c_types cimport *

cdef enum:
    BLOCK = 64
    STRIDE = 4096  # the most bytes in one call

cdef class EdgeFinder:
    cdef bint lines
    cdef u64 carry  # 1 if the text so far ends inside a token
    cdef Size find(self, Ptr text, Size at, Size end, u32* edges) noexcept
