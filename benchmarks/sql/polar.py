"""Word count in Polars, on its streaming engine."""

import sys
from collections.abc import Callable

import polars as pl

from benchmarks.sql import TOP

_LINE, _TEXT = pl.col("line"), pl.col("text")


def _split(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all("\t", " ", literal=True).str.split(" ")


def _each(frame: pl.LazyFrame, lists: pl.Expr) -> pl.LazyFrame:
    return frame.select(word=lists).explode("word")


def _trigrams(source: str) -> pl.LazyFrame:
    lines = pl.scan_lines(source, row_index_name="number")
    word, number = pl.col("word"), pl.col("number")
    words = lines.select(number, word=_split(_LINE)).explode("word").filter(word != "")
    trigram = pl.concat_str(word.shift(2), word.shift(1), word, separator=" ")
    return words.select(word=trigram, whole=number == number.shift(2)).filter("whole")


QUERIES: dict[str, Callable[[str], pl.LazyFrame]] = {
    "words": lambda source: _each(pl.scan_lines(source), _split(_LINE)),
    "trigrams": _trigrams,
    "lines": lambda source: pl.scan_lines(source, name="word"),
    "jsonl": lambda source: _each(
        pl.scan_ndjson(source, schema={"text": pl.String}), _split(_TEXT)
    ),
    "csv": lambda source: _each(pl.scan_csv(source), _split(_TEXT)),
    "parquet": lambda source: _each(pl.scan_parquet(source), _split(_TEXT)),
}


def main(query: str, source: str, output: str) -> None:
    counts = (
        QUERIES[query.removeprefix("top-")](source)
        .filter(pl.col("word") != "")
        .group_by("word")
        .len()
    )
    ranked = counts.sort("len", "word", descending=[True, False])
    if query.startswith("top-"):
        ranked = ranked.head(TOP)
    ranked.sink_csv(output, separator="\t", include_header=False, quote_style="never")


if __name__ == "__main__":
    main(*sys.argv[1:])
