cimport cython
from mapreduce.kernels.c_types cimport *

@cython.final
cdef class Deadline:
    cdef public double at
    cdef double checked
    cdef Size wait
    cdef bint is_seen_to_pass(self) except -1
