from mapreduce.kernels.c_types cimport *

ctypedef struct Record:
    u64 prefix  # prefix_of(key); streams set it, and sinks do not need it
    Ptr key
    Ptr value
    Size key_size
    Size value_size
ctypedef Record* RecordPtr

cdef enum:
    PREFIX_BYTES = 7
    KEY_GOES_ON = 8  # a prefix's lowest byte, when the key is longer than the prefix
    LONG_HEADER = 9

cdef extern from *:
    const RecordPtr NO_RECORD "NULL"  # pure Python mode cannot name NULL as an exception value
    const u64 NO_PREFIX "UINT64_MAX"  # above every key's prefix

cdef u64 prefix_of(Ptr key, Size size) noexcept
cdef int compare_keys(RecordPtr left, RecordPtr right) noexcept
cdef Ptr read_record(Ptr at, RecordPtr record) noexcept
cdef Size write_record(Ptr at, RecordPtr record) noexcept

cdef class Stream:
    cdef RecordPtr next(self) except? NO_RECORD

cdef class Sink:
    cdef Done add(self, RecordPtr record) except? -1
