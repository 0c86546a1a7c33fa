cimport cython
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr, Stream
from mapreduce.kernels.codec.values cimport Codec

@cython.final
cdef class Groups:
    cdef Stream stream
    cdef Codec codec
    cdef bint marked
    cdef RecordPtr record
    cdef Buffer group
    cdef Size number
    cdef bint is_spent
    cdef bint advance(self) except -1
    cdef object key(self)
    cdef inline bint has_value(self) noexcept
    cdef inline bint has_value_of(self, Size number) except -1
    cdef inline object take_value(self)
    cdef object values(self)
