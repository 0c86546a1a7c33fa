"""Word count in DuckDB, optionally within a memory limit."""

import sys

import duckdb

from benchmarks.sql import TOP

_LINES = """read_csv(
    '{input}', columns = {line: 'VARCHAR'}, header = false, auto_detect = false,
    delim = e'\\x01', quote = '', escape = '', max_line_size = {longest}
)"""
_SPLIT = "string_split(replace({}, chr(9), ' '), ' ')"
_WORDS = f"SELECT unnest({_SPLIT}) AS word FROM {{}}"
_TRIGRAMS = f"""
    SELECT unnest(w[:-3]) || ' ' || unnest(w[2:-2]) || ' ' || unnest(w[3:]) AS word
    FROM (SELECT list_filter({_SPLIT.format("line")}, lambda x: x != '') AS w FROM {_LINES})
    WHERE len(w) >= 3
"""
QUERIES = {
    "words": _WORDS.format("line", _LINES),
    "trigrams": _TRIGRAMS,
    "lines": f"SELECT line AS word FROM {_LINES}",
    "jsonl": _WORDS.format("text", "read_ndjson('{input}', columns = {text: 'VARCHAR'})"),
    "csv": _WORDS.format("text", "read_csv('{input}')"),
    "parquet": _WORDS.format("text", "read_parquet('{input}')"),
}
# DuckDB sizes its buffers by the longest line allowed, so the limit rises only when it must.
_LINE_LIMITS = (2_000_000, 16_000_000)


def main(query: str, source: str, output: str, memory: str | None = None) -> None:
    duckdb.execute("SET preserve_insertion_order = false")
    if memory is not None:
        duckdb.execute(f"SET memory_limit = '{memory}'")
    words = QUERIES[query.removeprefix("top-")].replace("{input}", source)
    limit = f"LIMIT {TOP}" if query.startswith("top-") else ""
    statement = f"""
        COPY (
            SELECT word, count(*) AS n FROM ({words})
            WHERE word != '' GROUP BY word ORDER BY n DESC, word {limit}
        ) TO '{output}' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '')
    """
    for longest in _LINE_LIMITS:
        try:
            duckdb.execute(statement.replace("{longest}", str(longest)))
            return
        except duckdb.InvalidInputException:
            if longest == _LINE_LIMITS[-1]:
                raise


if __name__ == "__main__":
    main(*sys.argv[1:])
