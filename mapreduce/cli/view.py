"""Word count's view for a terminal: the first rows, with bars."""

import shutil
import sys
import unicodedata
from collections.abc import Sequence
from itertools import islice

from mapreduce.engine.execute import Outcome
from mapreduce.errors import one_line
from mapreduce.jobs.result import records_of

ROWS = 20
_WIDEST_WORD = 32


def show(outcome: Outcome) -> None:
    rows, encoding = list(islice(records_of(outcome), ROWS)), sys.stdout.encoding
    distinct = outcome.stats.get("distinct", outcome.stats["output_records"])
    print(_chart(rows, distinct, encoding), end="", flush=True)


def _chart(rows: Sequence[tuple[str, int]], distinct: int, encoding: str) -> str:
    visible = (one_line(word).encode(encoding, "backslashreplace") for word, _ in rows)
    words = [_fit(word.decode(encoding)) for word in visible]
    most = max((count for _, count in rows), default=1)
    word_width, count_width = max(map(_width, words), default=0), len(f"{most:,}")
    room = min(max(shutil.get_terminal_size().columns - word_width - count_width - 5, 1), 50)
    block = "█" if encoding.lower().startswith("utf") else "#"
    lines = [
        f"{word}{' ' * (word_width - _width(word))}  {count:>{count_width},}  "
        + block * max(room * count // most, 1)
        for word, (_, count) in zip(words, rows, strict=True)
    ]
    if distinct > len(rows):
        lines.append(f"... and {distinct - len(rows):,} more: use --top N, -o FILE, or a pipe")
    return "".join(f"{line}\n" for line in lines)


def _fit(word: str) -> str:
    if _width(word[: 4 * _WIDEST_WORD]) <= _WIDEST_WORD and len(word) <= 4 * _WIDEST_WORD:
        return word
    word = word[:_WIDEST_WORD]
    while _width(word) > _WIDEST_WORD - 3:
        word = word[:-1]
    return word + "..."


def _width(text: str) -> int:
    """Return the columns that `text` takes: two for a Chinese character, none for an accent."""
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
