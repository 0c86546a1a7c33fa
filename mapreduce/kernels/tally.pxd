from mapreduce.kernels.machine cimport *
from mapreduce.kernels.records cimport Sink
from mapreduce.kernels.table cimport Table

cdef class Tally:
    cdef Table table
    cdef Sink sink
    cdef Size added, bypass
    cdef Done add(self, Ptr text, Spans spans, Number* numbers, Size count) except? -1
    cdef Done keep(self, Ptr key, Size size, Number number) except? -1
    cdef Done start_bypass(self, Size keys) except? -1
    cdef Done _make_room(self, Size count, Size size) except? -1
    cpdef Done drain(self) except? -1
