"""Reads and checks the stop words that a user gives."""

import re
from collections.abc import Iterable

from mapreduce.engine.settings import PathName
from mapreduce.errors import Error, UsageError, shorten
from mapreduce.inputs import sources


def read_stopwords(path: PathName, whole_lines: bool) -> list[str]:
    try:
        lines = list(sources.text(path))
    except Error as error:  # which may advise options that only inputs obey
        raise Error(f"{error}\nthis is the file of stop words, which must be UTF-8") from None
    return lines if whole_lines else " ".join(lines).split()


def list_stopwords(words: Iterable[str]) -> list[str]:
    listed = list(words) if isinstance(words, Iterable) else [words]
    for word in listed:
        if not isinstance(word, str):
            raise UsageError(f"stopwords must be a path or strings, and {shorten(word)} is neither")
        if re.search("[\ud800-\udfff]", word):
            raise UsageError(f"the stop word {shorten(word)} is not valid Unicode")
    return [word.rstrip("\r\n") for word in listed]  # an open file gives lines with their ends
