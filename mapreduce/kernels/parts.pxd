from mapreduce.kernels.forms cimport Form
from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr, Sink

cdef class Part(Sink):
    cdef Form form
    cdef Buffer chunk
    cdef Size chunk_size
    cdef object write_chunk
    cdef Part twin
    cdef Size records
    cpdef Done write(self, object record) except? -1
    cdef Done add(self, RecordPtr record) except? -1
    cdef Done _count(self, Size records) except? -1
