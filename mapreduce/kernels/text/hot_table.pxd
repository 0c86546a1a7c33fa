from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.combine.hash_combiner cimport HashCombiner
from mapreduce.kernels.text.tokenise cimport Hots, Tokeniser

cdef class HotCounter(Tokeniser):
    cdef HashCombiner hash_combiner
    cdef Arena memory
    cdef Hots places
    cdef Size rest
    cdef Done take(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _promote(self, Ptr text, Spans spans, Size count) except? -1
    cdef Done _hand_over(self, Hots hots, Size count) except? -1
