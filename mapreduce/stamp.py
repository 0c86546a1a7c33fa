"""Ties a build of the kernels to its sources. The build writes the stamp; importing checks it."""

import os
import zlib

NAME = "build.stamp"


def fingerprint(folder: str) -> str:
    """Return a checksum of the kernel sources in `folder`."""
    checksum = 0
    for name in sorted(os.listdir(folder)):
        if name.endswith((".py", ".pxd")):
            with open(os.path.join(folder, name), "rb") as source:
                checksum = zlib.crc32(source.read(), checksum)
    return f"{checksum:08x}"
