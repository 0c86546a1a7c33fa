# The C types and compiler builtins that the kernels share. They assume a little-endian,
# 64-bit machine, and GCC or Clang.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

ctypedef uint8_t u8
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64
ctypedef double f64
ctypedef uint8_t* Ptr
ctypedef Py_ssize_t Size
ctypedef bint Flag
ctypedef int Done  # returns nothing; an int makes the caller's check for an exception cheap

ctypedef union Number:
    i64 integer
    f64 floating

# A range of bytes in some text, from start up to end.
ctypedef struct Span:
    u32 start
    u32 end
ctypedef Span* Spans

cdef enum:
    PADDING = 16

cdef extern from *:
    ctypedef unsigned long long u128 "unsigned __int128"
    const u64 TOP_BIT "0x8000000000000000ULL"
    const u64 EACH_BYTE "0x0101010101010101ULL"
    int trailing_zeros "__builtin_ctzll"(u64) noexcept nogil
    int count_bits "__builtin_popcountll"(u64) noexcept nogil
    int leading_zeros "__builtin_clzll"(u64) noexcept nogil
    u64 swap_bytes "__builtin_bswap64"(u64) noexcept nogil
    bint add_overflows "__builtin_add_overflow"(i64, i64, i64*) noexcept nogil
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil

cdef extern from "Python.h":
    bint is_ascii "PyUnicode_IS_ASCII"(object) noexcept
    Ptr ascii_data "PyUnicode_DATA"(object) noexcept
    str new_text "PyUnicode_New"(Py_ssize_t, Py_UCS4)
