from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.formats.record_writer cimport RecordWriter

cdef object produced(object result, str role)
cdef Done write_output(RecordWriter writer, object record) except? -1
