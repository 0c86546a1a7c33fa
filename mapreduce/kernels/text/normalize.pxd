cimport cython
from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer

@cython.final
cdef class TokenNormalizer:
    cdef object rules
    cdef bint lower, has_pattern, asks_always, only_normalizes
    cdef u8[128] ascii_map
    cdef frozenset stopwords
    cdef Size longest_stopword
    cdef u8[4096] stopword_hints
    cdef Buffer states
    cdef bint is_final(self, Ptr word, Size size) except -1
    cdef bint is_all_final(self, Ptr text, Size size) noexcept
    cdef Done normalize(self, Ptr word, Size size, Buffer out, u8 end) except -1
    cdef Done _end_word(self, Buffer out, Size start, u8 end) except -1
    cdef inline bint _is_stopword(self, Ptr word, Size size) except -1
    cdef bint _is_settled(self, Ptr word, Size size) except -1
    cdef Done _ask(self, u32 character) except -1
