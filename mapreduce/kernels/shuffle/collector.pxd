from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.records cimport RecordPtr, Sink

cdef class Collector(Sink):
    cdef Arena arena
    cdef Size capacity, limit, load, spilled, size, count
    cdef object spill
    cdef Done add(self, RecordPtr record) except? -1
