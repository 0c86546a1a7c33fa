cimport cython
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Arena

ctypedef struct Item:
    u64 low
    u64 high
    Number number
ctypedef Item* Items

ctypedef struct Probe:
    u64 low
    u64 high
    u32 slot
    u32 tag
    Size span
ctypedef Probe* Probes

cdef extern from *:
    const u64 LONG_MARK "0xFF00000000000000ULL"
    const u64 GOLDEN "0x9E3779B97F4A7C15ULL"

cdef enum:
    BATCH = 512  # the most keys in one call of add
    SHORT = 15  # the longest key that fits in two words

@cython.final
cdef class Table:
    cdef Arena slot_memory, item_memory
    cdef u32* slots
    cdef u64* words
    cdef Size capacity, most_slots, count, used, most_words
    cdef int shift
    cdef u64 low_seed, high_seed
    cdef Size extra
    cdef Number blank[32]
    cdef Items* found
    cdef bint has_room(self, Size count, Size size) noexcept
    cdef bint grow(self) except -1
    cdef Done clear(self) except -1
    cdef Items read(self, Size* at, Ptr* key, Size* size) noexcept
    cdef Done add(self, Ptr text, Spans spans, Number* numbers, Size count) except -1
    cdef Done _resize(self, Size capacity) except -1
    cdef inline void _aim(self, Probes probe) noexcept
    cdef inline u64 _hash_long(self, Ptr key, Size size) noexcept
    cdef inline Items _seek(self, Probes probe) noexcept
    cdef inline void _add(self, Probes probe, Ptr key, Size tail, Number number) noexcept
