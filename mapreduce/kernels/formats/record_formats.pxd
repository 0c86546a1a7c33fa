from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr
from mapreduce.kernels.codec.values cimport Codec

cdef class RecordFormat:
    cdef Codec codec
    cdef Done write(self, Buffer out, object record) except? -1
    cdef Done write_count(self, Buffer out, RecordPtr record) except? -1
