"""Byte sizes, as people type and read them."""

import re

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_UNITS = "BKMGTP"
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([KMGTP])(?:I?B)?|B)?", re.ASCII | re.IGNORECASE)


def parse_size(size: str | int) -> int:
    """Return the bytes in `512M`, `2g`, `1.5GiB` or `2GB`; every unit is a power of 1024."""
    match = _SIZE.fullmatch(str(size).strip())
    if match is None:
        raise ValueError(f"{size!r} is not a size; write one like 512M or 2G")
    number, unit = match.groups("B")
    return int(float(number) * (1 << 10 * _UNITS.index(unit.upper())))


def format_size(size: float) -> str:
    """Return a size such as `512M` or `1.5G`, which `parse_size` reads."""
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / (1 << 10 * power):.1f}".removesuffix(".0") + _UNITS[power]
