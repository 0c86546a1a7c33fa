"""The files of a source, found before work starts and kept small."""

import marshal
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from mapreduce.errors import Error
from mapreduce.storage import store_of
from mapreduce.storage.store import InputFile, shown

_BUNDLE = 1 << 14  # files that are held as objects; a million of those would fill a small budget


class Listing:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._packed: list[bytes] = []
        self._recent: list[InputFile] = []
        for pattern in patterns:
            files = store_of(pattern).find(pattern)
            if (first := next(files, None)) is None:
                raise Error(f"no file matches {shown(pattern)}")
            for file in chain([first], files):
                self._recent.append(file)
                if len(self._recent) == _BUNDLE:
                    self._pack()

    def _pack(self) -> None:
        for start in range(0, _BUNDLE, 1024):
            files = list(map(tuple, self._recent[start : start + 1024]))
            self._packed.append(zlib.compress(marshal.dumps(files), 1))
        self._recent = []

    def __iter__(self) -> Iterator[InputFile]:
        for bundle in self._packed:
            yield from map(InputFile._make, marshal.loads(zlib.decompress(bundle)))
        yield from self._recent
