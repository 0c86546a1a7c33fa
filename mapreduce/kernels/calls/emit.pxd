cimport cython
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.calls.draws cimport Draws
from mapreduce.kernels.codec.values cimport Codec
from mapreduce.kernels.combine.aggregator cimport WIDEST, Aggregator
from mapreduce.kernels.combine.table cimport BATCH
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport Sink

@cython.final
cdef class Emitter:
    cdef Sink sink
    cdef Codec codec
    cdef Draws draws
    cdef object sort_key, lift
    cdef Aggregator aggregator
    cdef object last
    cdef Number numbers[WIDEST]
    cdef Buffer keys, key, value
    cdef Span spans[BATCH]
    cdef Size pending
    cdef Done emit(self, object key, object value) except -1
    cdef Done emit_to_all(self, Ptr keys, Size size, object value) except -1
    cdef Done flush(self) except -1
    cdef Done use_floats(self, u32 floats) except -1
    cdef inline Done _put(self, Size start, object original, object value) except -1
    cdef Done _put_directly(self, Size start, object original, object value) except -1
    cdef bint _convert(self, object value) except -1
    cdef Done _collect_sorted(self, object key, object value) except -1
    cdef Done _write(self, Size start, object original, object value) except -1
    cdef Done _empty_table(self) except -1

cdef int read_number(object value, int operation, Number* number) except -2
