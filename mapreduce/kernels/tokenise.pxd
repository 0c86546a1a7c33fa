from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Buffer

cdef class Tokeniser:
    cdef bint lines
    cdef Buffer tail
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _scan(self, Ptr text, Size size) except? -1
