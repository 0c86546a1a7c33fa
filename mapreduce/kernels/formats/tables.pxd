from mapreduce.kernels.c_types cimport *
from mapreduce.kernels.formats.record_formats cimport RecordFormat
from mapreduce.kernels.memory cimport Buffer
from mapreduce.kernels.records cimport RecordPtr

cdef class TableFormat(RecordFormat):
    cdef readonly tuple names
    cdef readonly Size width
    cdef readonly str first
    cdef bint has_header, has_words, has_lines
    cdef Done write(self, Buffer out, object record) except? -1
    cdef Done write_count(self, Buffer out, RecordPtr record) except? -1
    cdef Done write_record(self, Buffer out, object record) except? -1
    cpdef Done write_row(self, Buffer out, list values) except? -1
    cpdef list values_of(self, object record)
    cdef list _pick(self, dict fields)
    cdef Done _check_columns(self, object names, Size width, object record) except -1
