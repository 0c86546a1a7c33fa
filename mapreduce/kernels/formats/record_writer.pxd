from mapreduce.kernels.formats.record_formats cimport RecordFormat
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr, Sink

cdef class RecordWriter(Sink):
    cdef RecordFormat record_format
    cdef Buffer chunk
    cdef Size chunk_size
    cdef object write_chunk
    cdef RecordWriter second
    cdef Size records
    cpdef Done write(self, object record) except? -1
    cdef Done add(self, RecordPtr record) except? -1
    cdef Done _count(self, Size records) except? -1
