from mapreduce.kernels.c_types cimport *

ctypedef struct Entry:
    u64 prefix
    Ptr record
ctypedef Entry* Entries

cdef Done sort_prefixes(Entries entries, Entries spare, Size count) except -1
cdef Done break_ties(Entries entries, Entries spare, Size count, Size depth) except -1
