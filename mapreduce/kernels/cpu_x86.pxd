cdef extern from *:
    bint SUPPORTS_AVX2 '__builtin_cpu_supports("avx2")'
    bint SUPPORTS_BMI2 '__builtin_cpu_supports("bmi2")'
