from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.table cimport Items
from mapreduce.kernels.tally cimport Tally
from mapreduce.kernels.tokenise cimport Tokeniser

cdef class HotCounter(Tokeniser):
    cdef Tally tally
    cdef Arena memory
    cdef Items items
    cdef Size rest
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _promote(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _hand_over(self, Items items, Size count) except? -1
