cdef object produced(object result, str role)
