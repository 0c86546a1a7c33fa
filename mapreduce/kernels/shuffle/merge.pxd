from mapreduce.kernels.c_types cimport *

# A stream, with the prefix of its current record.
ctypedef struct Player:
    u64 prefix
    u64 stream
