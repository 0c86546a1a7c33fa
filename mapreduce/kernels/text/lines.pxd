from mapreduce.kernels.c_types cimport *

cdef Size find_byte(Ptr text, Size at, Size size, u8 byte) noexcept
cdef Size read_character(Ptr at, Size left, u32* character) noexcept
