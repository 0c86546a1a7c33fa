"""The compiled loops, in Cython's pure Python mode. A `.pxd` declares what other kernels may call.

Kernels load short keys and values 16 bytes at a time, so every pointer that one kernel hands to
another has at least `PADDING` readable bytes after its data. `Buffer`, run blocks and the
tokeniser each see to that. The chunks of a result have none, so values are read with exact loads.
"""

import os
from importlib.machinery import EXTENSION_SUFFIXES

from mapreduce import build_stamp
from mapreduce.errors import Error


def is_compiled(kernel: str) -> bool:
    """Importing a kernel that is not built for this architecture would run its source."""
    return os.path.exists(os.path.join(os.path.dirname(__file__), kernel + EXTENSION_SUFFIXES[0]))


def _is_built(folder: str) -> bool:
    if not (is_compiled("memory") and build_stamp.NAME in os.listdir(folder)):
        return False
    with open(os.path.join(folder, build_stamp.NAME), encoding="ascii") as built_from:
        return built_from.read() == build_stamp.fingerprint(folder)


if not _is_built(os.path.dirname(__file__)):
    raise Error("the kernels are unbuilt or out of date; in the checkout, run: pip install -e .")
