"""What this x86-64 CPU can do. Other architectures do not build this kernel."""

from cython.cimports.mapreduce.kernels.cpu_x86 import SUPPORTS_AVX2, SUPPORTS_BMI2


def has_avx2() -> bool:
    """Say whether the kernels named `*_avx2` may be loaded."""
    return bool(SUPPORTS_AVX2 and SUPPORTS_BMI2)
