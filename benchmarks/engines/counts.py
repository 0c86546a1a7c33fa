"""Jobs for `mr.count`, each with the answer of some `mr wordcount`."""

import re

import mapreduce as mr

REQUEST = r'(?<="GET )\S+'


def wordcount(source: str, output: str) -> None:
    mr.count(source, str.split, output=output)


def requests(source: str, output: str) -> None:
    mr.count(source, re.compile(REQUEST).findall, output=output)


def trigrams(source: str, output: str) -> None:
    mr.count(
        source,
        lambda line: map(" ".join, zip(line, line[1:], line[2:], strict=False)),
        output=output,
    )
