"""Compiles the kernels; everything else about the package is in pyproject.toml."""

import compileall
import os
import runpy
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("mapreduce/kernels")
stamp = runpy.run_path("mapreduce/build_stamp.py")
CORES = os.process_cpu_count()
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
}
# The loops need -O3 to be vectorised, but a level that the builder asks for wins.
FLAGS = [] if "-O" in os.environ.get("CFLAGS", "") else ["-O3", "-g0"]
# Pairing scalars in vector registers lengthens the chains that the merge waits on.
NO_PAIRING = "-fno-tree-slp-vectorize"
X86_ONLY = ("_x86", "_avx2")
# For the kernels named `*_avx2`, which are loaded only on a CPU that has these.
AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
IS_X86 = sysconfig.get_platform().endswith("x86_64")


class BuildKernels(build_ext):
    """Builds on all cores, and stamps the result with the sources that it came from."""

    def run(self) -> None:
        self.parallel = CORES
        super().run()
        built = Path(self.get_ext_fullpath("mapreduce.kernels.memory")).parent
        (built / stamp["NAME"]).write_text(stamp["fingerprint"](KERNELS))
        if self.inplace:  # as pip does for any other install; each worker would do it again
            compileall.compile_dir("mapreduce", quiet=1)


def extension_of(source: Path) -> Extension:
    flags = [*FLAGS, "-fno-strict-aliasing", NO_PAIRING, *AVX2 * source.stem.endswith("_avx2")]
    return Extension(
        ".".join(source.with_suffix("").parts), [str(source)], extra_compile_args=flags
    )


sources = sorted(KERNELS.rglob("[!_]*.py"))
extensions = [extension_of(one) for one in sources if IS_X86 or not one.stem.endswith(X86_ONLY)]
if __name__ == "__main__":  # Cython's helper processes import this file
    modules = cythonize(
        extensions,
        build_dir="build",
        nthreads=CORES,
        compiler_directives=DIRECTIVES,
        cache="CYTHON_CACHE_DIR" in os.environ,
    )
    setup(ext_modules=modules, cmdclass={"build_ext": BuildKernels})
