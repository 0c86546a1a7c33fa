cimport cython
from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Arena
from mapreduce.kernels.table cimport Items
from mapreduce.kernels.tally cimport Tally

@cython.final
cdef class HotKeys:
    cdef Tally tally
    cdef Arena memory
    cdef Items items
    cdef u64 seed
    cdef Size seen, missed, rest
    cdef Done add(self, Ptr text, Spans spans, Size count) except -1
    cdef Size _sift(self, Ptr text, Spans spans, Size count) noexcept
    cdef Done _promote(self, Ptr text, Spans spans, Size count) except -1
    cdef Done _hand_over(self, Items items, Size count) except -1
    cdef Done drain(self) except -1
