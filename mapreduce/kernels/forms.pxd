from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr
from mapreduce.kernels.values cimport Codec

cdef class Form:
    cdef Codec codec
    cdef Done write(self, Buffer out, object record) except? -1
    cdef Done write_count(self, Buffer out, RecordPtr record) except? -1
