from mapreduce.kernels.c_types cimport *

cdef extern from "immintrin.h":
    ctypedef struct Vector "__m256i":
        pass
    Vector load "_mm256_loadu_si256"(const Vector*) noexcept nogil
    Vector repeat "_mm256_set1_epi8"(char) noexcept nogil
    Vector add "_mm256_add_epi8"(Vector, Vector) noexcept nogil
    Vector either "_mm256_or_si256"(Vector, Vector) noexcept nogil
    Vector is_equal "_mm256_cmpeq_epi8"(Vector, Vector) noexcept nogil
    Vector is_greater "_mm256_cmpgt_epi8"(Vector, Vector) noexcept nogil
    int top_bits "_mm256_movemask_epi8"(Vector) noexcept nogil
    u64 lowest_bit "_tzcnt_u64"(u64) noexcept nogil
