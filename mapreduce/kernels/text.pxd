from mapreduce.kernels.machine cimport *

cdef Size read_character(Ptr at, Size left, u32* character) noexcept
