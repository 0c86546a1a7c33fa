from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.memory cimport Buffer

# These tags follow those of values.pxd.
cdef enum:
    DATE = 0xF0
    TIMEDELTA
    TIME
    DATETIME
    DECIMAL
    BIG_INTEGER
    FIELDS
    ZONE
    UUID

cdef u8 moment_tag(object value) noexcept
cdef Size moment_size(u8 tag) noexcept
cdef object write_moment(Buffer out, u8 tag, object value)
cdef object read_moment(Ptr at, object zone)
