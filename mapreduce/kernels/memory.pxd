cimport cython
from mapreduce.kernels.c_types cimport *

cdef Ptr start_of(object view) except? NULL

@cython.final
cdef class Buffer:
    cdef Ptr data
    cdef Size size, capacity
    cdef Done reserve(self, Size size) except -1
    cdef Ptr extend(self, Size size) except NULL
    cdef Done append(self, Ptr data, Size size) except -1
    cdef Done append_byte(self, u8 byte) except -1
    cdef Done append_bytes(self, bytes data) except -1
    cdef Done append_text(self, str text, str errors) except -1
    cdef object view(self)

@cython.final
cdef class Arena:
    cdef Ptr data
    cdef object pages
