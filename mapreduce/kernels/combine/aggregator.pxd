from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.codec.values cimport Codec
from mapreduce.kernels.combine.hash_combiner cimport HashCombiner
from mapreduce.kernels.combine.table cimport BATCH, Items
from mapreduce.kernels.memory cimport Buffer

cdef enum:
    WIDEST = 16  # the most numbers in a value

cdef enum:
    LEN
    MIN
    MAX
    SUM
    MEAN

cdef class Aggregator(HashCombiner):
    cdef Codec codec
    cdef Buffer value, loose
    cdef Size width, words
    cdef bint is_tuple
    cdef u32 floats
    cdef int operations[WIDEST]
    cdef Size places[WIDEST]
    cdef Number inputs[WIDEST * BATCH]
    cdef Items found[BATCH]
    cdef Done retype(self, u32 floats) except -1
    cdef Done add_rows(self, Ptr text, Spans spans, Size count) except -1
    cdef bint meet(self, Ptr text, Span span) except -1
    cdef Done _locate_loosely(self, Size count) except -1
    cdef void _accumulate(self, Size column, Size count) noexcept
    cdef Done keep_item(self, Ptr key, Size size, Items item) except? -1
    cdef Done _write_state(self, Size column, Items item) except -1
    cdef Done _write_sum(self, Number* words, bint is_float) except -1
