"""Scores as Markdown."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path

import psutil

from benchmarks.machine import CORES
from benchmarks.model import Role, Row, Score, Scores, answers, best_peer
from mapreduce.resources.sizes import MIB, format_size

LEGEND = (
    "A cell is the median time, its ratio to mapreduce's, and the peak memory of all processes. "
    "The lead is that ratio for the fastest peer. † marks a figure saved by an earlier run."
)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return (
        f"{model[1] if model else platform.machine()}, {CORES} cores, "
        f"{format_size(psutil.virtual_memory().total)} of memory, "
        f"{platform.system()}, Python {platform.python_version()}."
    )


def suite(title: str, results: dict[Row, Scores]) -> str:
    """Return a heading, the table of times and the table of the product's commands."""
    names = list(dict.fromkeys(who.name for scores in results.values() for who in scores))
    times = _table(["Work", *names, "Lead"], (_line(*result, names) for result in results.items()))
    commands = _table(["Row", "Command"], ([row.name, f"`{row.command}`"] for row in results))
    return f"### {title}\n\n{times}\n\n{commands}"


def cell(score: Score, product: Score | None = None) -> str:
    mark = " †" if score.saved else ""
    if score.failed:
        return f"fails{mark}"
    if score.timed_out:
        return f"over {score.seconds:g} s{mark}"
    time = f"{score.seconds:.3g} s" if score.seconds > 0.099 else f"{score.seconds * 1000:.2g} ms"
    ratio = f" ({lead})" if (lead := _ratio(score, product)) else ""
    # A run can be over before the first sample.
    memory = f", {format_size(score.peak_memory // MIB * MIB)}" if score.peak_memory > MIB else ""
    return f"{time}{ratio}{memory}{mark}"


def _line(row: Row, scores: Scores, names: list[str]) -> list[str]:
    product = scores.get(row.product)
    cells = {
        who.name: cell(score, None if who.role is Role.PRODUCT else product)
        for who, score in scores.items()
    }
    lead = "OUTPUTS DIFFER" if len(answers(scores)) > 1 else _ratio(best_peer(scores), product)
    return [row.title, *(cells.get(name, "") for name in names), lead and f"**{lead}**"]


def _ratio(score: Score | None, product: Score | None) -> str:
    if score is None or product is None or not product.finished:
        return ""
    return f"{'over ' if score.timed_out else ''}{score.seconds / product.seconds:.2f}x"


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)
