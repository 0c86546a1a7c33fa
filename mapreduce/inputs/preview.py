"""The first records of a source, as a terminal and a notebook show them."""

from collections.abc import Iterable
lazy from html import escape

from mapreduce.errors import shorten


def as_text(title: str, records: Iterable[object], has_more: bool) -> str:
    rows = "".join(f"\n  {text}" for text in map(shorten, records))
    return f"<{title}{rows}{'\n  ...' if rows and has_more else ''}>"


def as_html(title: str, records: Iterable[object]) -> str:
    return f"<table><caption>{escape(title)}</caption>{''.join(map(_row, records))}</table>"


def _row(record: object) -> str:
    fields = record if isinstance(record, tuple) else (record,)
    texts = (field[:200] if isinstance(field, str) else shorten(field) for field in fields)
    # In <code>, a notebook does not take $x$ for mathematics.
    cells = "".join(f"<td><code>{escape(text)}</code></td>" for text in texts)
    return f"<tr>{cells}</tr>"
