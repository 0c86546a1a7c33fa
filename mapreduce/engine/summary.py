"""The few lines that sum up a finished job on stderr."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from mapreduce.errors import one_line
from mapreduce.resources.sizes import format_size

_MOST_COUNTERS = 10
_LONGEST_NAME = 60
_NOTED = (
    ("skipped_records", "malformed record", "skipped"),
    ("skipped_errors", "record", "skipped where the mapper raised"),
    ("reused_tasks", "task", "reused"),
)


def summary(stats: Mapping[str, Any]) -> str:
    notes = ", ".join(
        f"{count:,} {noun}{'s' * (count != 1)} {fate}"
        for name, noun, fate in _NOTED
        if (count := stats.get(name))
    )
    return "\n".join(filter(None, [_figures(stats), notes, *_counters(stats["counters"])]))


def _figures(stats: Mapping[str, Any]) -> str:
    size, seconds, records = stats["input_bytes"], stats["seconds"], stats["output_records"]
    distinct = stats.get("distinct", records)
    out = f"{records:,}" + (f" of {distinct:,}" if distinct > records else "")
    return (
        f"{format_size(size)} in, {out} record{'s' * (distinct != 1)} out, in {seconds:.2f} s "
        f"({format_size(size / seconds)}/s), using {format_size(stats['peak_memory'])} of memory"
    )


def _counters(counters: Mapping[str, float]) -> list[str]:
    lines = [
        f"  {one_line(name[:_LONGEST_NAME])}{'...' * (len(name) > _LONGEST_NAME)}: {amount:,}"
        for name, amount in islice(counters.items(), _MOST_COUNTERS)
    ]
    if more := len(counters) - len(lines):
        lines.append(f"  ... and {more:,} more in the stats")
    return lines
