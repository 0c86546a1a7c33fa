"""Ties a build of the kernels to its sources. The build writes the stamp; importing checks it."""

import os
import zlib

NAME = "build.stamp"


def fingerprint(folder: str) -> str:
    """Return a checksum of the sources below `folder`."""
    checksum = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".pxd")):
                with open(os.path.join(parent, name), "rb") as source:
                    checksum = zlib.crc32(source.read(), checksum)
    return f"{checksum:08x}"
