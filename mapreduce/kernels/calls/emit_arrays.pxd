from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.calls.emit cimport Emitter

# The kinds of column.
cdef enum:
    FIXED
    INTEGER
    FLOAT
    DATE
    STRING

cdef Done emit_arrays(Emitter emitter, object key, object value) except -1
