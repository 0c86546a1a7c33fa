cimport cython
from mapreduce.kernels.c_types cimport *

@cython.final
cdef class Draws:
    cdef u64 seed, scope, state
    cdef object find_offsets, offsets
    cdef readonly bint has_drawn
    cdef Ptr key
    cdef Size key_size, index, count, bans
    cdef u64 _first_state(self) except? 0
