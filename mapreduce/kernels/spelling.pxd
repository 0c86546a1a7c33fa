cimport cython
from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Buffer

@cython.final
cdef class Speller:
    cdef object rules
    cdef bint lower, rewrites_all
    cdef frozenset stopwords
    cdef Size longest_stopword
    cdef bytearray verdicts
    cdef bint is_final(self, Ptr word, Size size) except -1
    cdef Done respell(self, Ptr word, Size size, Buffer out, u8 end) except -1
    cdef bint _is_stopword(self, Ptr word, Size size) except -1
    cdef bint _is_settled(self, Ptr word, Size size) except -1
