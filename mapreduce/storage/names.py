"""Sorts file names, of which millions would not fit a small budget as strings."""

import marshal
import zlib
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import chain, groupby, islice

_RUN = 1 << 16  # names that are sorted at a time
_BUNDLE = 256  # names of each run that the merge holds unpacked


def in_order(names: Iterable[str]) -> Iterator[str]:
    """Read all the names now. Return each once, with a folder's contents right after it."""
    keys = (name.replace("/", "\0") for name in names)
    runs = []
    while len(run := sorted(islice(keys, _RUN))) == _RUN:
        runs.append(_packed(run))
    return (key.replace("\0", "/") for key, _ in groupby(merge(*runs, run)))


def _packed(run: list[str]) -> Iterator[str]:
    starts = range(0, len(run), _BUNDLE)
    bundles = [zlib.compress(marshal.dumps(run[at : at + _BUNDLE]), 1) for at in starts]
    return chain.from_iterable(map(marshal.loads, map(zlib.decompress, bundles)))
