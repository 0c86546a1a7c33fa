from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.tally cimport Tally
from mapreduce.kernels.tokenise cimport Hots, Tokeniser

cdef class HotCounter(Tokeniser):
    cdef Tally tally
    cdef Arena memory
    cdef Hots places
    cdef Size rest
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _promote(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _hand_over(self, Hots hots, Size count) except? -1
