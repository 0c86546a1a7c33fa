from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer

cdef Size write_digits(Ptr at, i64 number) noexcept
cdef Done write_utf8(Buffer out, object text) except -1
cdef Done write_row(Buffer out, object record) except -1
cdef Done write_json(Buffer out, object value, int depth) except -1
cdef Done write_json_text(Buffer out, Ptr text, Size size) except -1
cdef Done write_field(Buffer out, object value) except -1
