cimport cython
from mapreduce.kernels.machine cimport *
from mapreduce.kernels.memory cimport Arena

# How a key's numbers are combined.
ctypedef enum Operation:
    ADD_WHOLE
    MIN_WHOLE
    MAX_WHOLE
    ADD_REAL
    MIN_REAL
    MAX_REAL

ctypedef struct Slot:
    u64 low
    u64 high
    Number number
ctypedef Slot* Slots

ctypedef struct Probe:
    u64 low
    u64 high
    Slots slot
    Size index

cdef extern from *:
    const u64 LONG_MARK "0xFF00000000000000ULL"
    const u64 GOLDEN "0x9E3779B97F4A7C15ULL"

cdef enum:
    BATCH = 512  # the most keys in one call of add

@cython.final
cdef class Table:
    cdef Arena slot_memory, key_memory
    cdef Slots slots
    cdef Size capacity, most_slots, count, key_bytes, most_key_bytes
    cdef int shift
    cdef u64 low_seed, high_seed
    cdef Operation operation
    cdef bint has_room(self, Size count, Size size) noexcept
    cdef bint grow(self) except -1
    cdef Done add(self, Ptr text, Spans spans, Number* numbers, Size count) except -1
    cdef Ptr key_of(self, Slots slot, Size* size) noexcept
    cdef Done clear(self) except -1
    cdef Done _allocate(self, Size capacity) except -1
    cdef inline Slots _home(self, u64 low, u64 high) noexcept
    cdef inline void _add_short(self, Probe* probe, Number number) noexcept
    cdef inline void _add_long(self, Probe* probe, Ptr key, Size size, Number number) noexcept
    cdef inline u64 _hash_long(self, Ptr key, Size size) noexcept
    cdef inline void _combine(self, Slots slot, Number number) noexcept
