"""Word count in ClickHouse, embedded by chdb."""

import sys

import chdb

from benchmarks.sql import TOP

_LINES = "file('{input}', LineAsString)"
_WORDS = "SELECT arrayJoin(splitByWhitespace({})) AS word FROM {}"
_TRIGRAMS = f"""
    SELECT arrayJoin(arrayMap(
        (a, b, c) -> concat(a, ' ', b, ' ', c),
        arraySlice(w, 1, length(w) - 2), arraySlice(w, 2, length(w) - 2), arraySlice(w, 3)
    )) AS word
    FROM (SELECT splitByWhitespace(line) AS w FROM {_LINES}) WHERE length(w) >= 3
"""
QUERIES = {
    "words": _WORDS.format("line", _LINES),
    "trigrams": _TRIGRAMS,
    "lines": f"SELECT line AS word FROM {_LINES} WHERE line != ''",
    "jsonl": _WORDS.format("text", "file('{input}', JSONEachRow, 'text String')"),
    "csv": _WORDS.format("text", "file('{input}', CSVWithNames, 'id UInt64, text String')"),
    "parquet": _WORDS.format("text", "file('{input}', Parquet, 'text String')"),
}


def main(query: str, source: str, output: str) -> None:
    words = QUERIES[query.removeprefix("top-")].replace("{input}", source)
    limit = f"LIMIT {TOP}" if query.startswith("top-") else ""
    statement = f"""
        INSERT INTO FUNCTION file('{output}', TSVRaw)
        SELECT word, count() AS n FROM ({words}) GROUP BY word ORDER BY n DESC, word {limit}
    """
    chdb.query(statement)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main(*sys.argv[1:])
