from mapreduce.kernels.c_types cimport *

cdef Size read_character(Ptr at, Size left, u32* character) noexcept
