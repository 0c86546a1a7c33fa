from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.records cimport Sink
from mapreduce.kernels.combine.table cimport Items, Table

cdef class HashCombiner:
    cdef Table table
    cdef Sink sink
    cdef Size added, bypass, allowance
    cdef Arena marks
    cdef Done add(self, Ptr text, Spans spans, Number* numbers, Size count) except? -1
    cdef bint prepare(self, Spans spans, Size count) except -1
    cdef Done keep(self, Ptr key, Size size, Number number) except? -1
    cdef Done keep_item(self, Ptr key, Size size, Items item) except? -1
    cdef Done start_bypass(self, Size keys) except? -1
    cdef Done _spend_or_drain(self) except? -1
    cdef bint _keys_come_again(self) noexcept
    cdef Done _give_up_table(self) except? -1
    cdef Done _make_room(self, Size count, Size size) except? -1
    cpdef Done drain(self) except? -1
