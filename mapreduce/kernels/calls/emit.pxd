cimport cython
from mapreduce.kernels.calls.draws cimport Draws
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport Sink
from mapreduce.kernels.combine.table cimport BATCH, Operation
from mapreduce.kernels.combine.hash_combiner cimport HashCombiner
from mapreduce.kernels.codec.values cimport Codec

@cython.final
cdef class Emitter:
    cdef Sink sink
    cdef Codec codec
    cdef Draws draws
    cdef object sort_key
    cdef HashCombiner hash_combiner
    cdef Operation on_integers, on_floats
    cdef bint adds
    cdef object last
    cdef Number number
    cdef i64 growth, headroom
    cdef Buffer keys, key, value
    cdef Span[BATCH] spans
    cdef Number[BATCH] numbers
    cdef Size pending
    cdef Done emit(self, object key, object value) except -1
    cdef Done emit_to_all(self, Ptr keys, Size size, object value) except -1
    cdef inline Done _put(self, Size start, object original, object value) except -1
    cdef Done _put_other(self, Size start, object original, object value) except -1
    cdef inline bint _admit(self, object value) except -1
    cdef bint _convert(self, object value) except -1
    cdef Done _switch(self, Operation operation) except -1
    cdef Done _collect(self, Size start, object original, object value) except -1
    cdef Done _collect_sorted(self, object key, object value) except -1
    cdef Done _write(self, Size start, object original, object value) except -1
    cdef Done _flush(self) except -1
    cdef Done _empty_table(self) except -1
