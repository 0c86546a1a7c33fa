"""Scores as Markdown."""

import platform
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import psutil

from benchmarks.machine import CORES
from benchmarks.model import Contender, Role, Row, Score, Scores, answers, ranked_peers
from mapreduce.resources.sizes import MIB, format_size

_SAVED = "†"
_VARIANT = "↳"
_DIFFER = "**OUTPUTS DIFFER**"
_RACE_HEADER = ["Work", "mapreduce", "Fastest peer", "Lead", "Other peers"]
_COST_HEADER = ["Work", "Time", "CPU", "Memory"]


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return (
        f"{model[1] if model else platform.machine()}, {CORES} cores, "
        f"{format_size(psutil.virtual_memory().total)} of memory, "
        f"{platform.system()}, Python {platform.python_version()}."
    )


def suite(title: str, results: dict[Row, Scores]) -> str:
    """Return a heading and a table, with a line for each way in which the product ran."""
    has_peers = any(who.role is Role.PEER for row in results for who in row.others)
    header, cells = (_RACE_HEADER, _race_cells) if has_peers else (_COST_HEADER, _cost_cells)
    lines = [
        [row.title if who == row.product else f"{_VARIANT} {who.name}", *cells(row, who, scores)]
        for row, scores in results.items()
        for who in scores
        if who.role is not Role.PEER
    ]
    table = f"### {title}\n\n{_table(header, lines)}"
    return f"{table}\n\n{_SAVED} Saved by an earlier run." if _SAVED in table else table


def duration(score: Score) -> str:
    if score.failed:
        text = "fails"
    elif score.timed_out:
        text = f"over {score.seconds:g} s"
    else:
        text = _seconds(score.seconds)
    return f"{text} {_SAVED}" if score.saved else text


def _race_cells(row: Row, who: Contender, scores: Scores) -> list[str]:
    ours, peers = scores[who], ranked_peers(scores)
    if not peers:
        return [_usage(ours), "", "", ""]
    (fastest, best), *rest = peers
    lead = _DIFFER if len(answers(scores)) > 1 else _lead(ours, best)
    if who != row.product:
        return [_usage(ours), "", lead, ""]
    others = ", ".join(f"{peer.name} {duration(score)}" for peer, score in rest)
    return [_usage(ours), f"{fastest.name} {_usage(best)}", lead, others]


def _cost_cells(row: Row, who: Contender, scores: Scores) -> list[str]:
    ours, first = scores[who], scores.get(row.product)
    if len(answers(scores)) > 1:
        return [_DIFFER, "", ""]
    if not ours.finished:
        return [duration(ours), "", ""]
    time, cpu = duration(ours), _seconds(median(ours.cpu_times))
    if who != row.product and first is not None and first.finished:
        time += f" ({ours.seconds / first.seconds:.2f}x)"
        cpu += f" ({median(ours.cpu_times) / median(first.cpu_times):.2f}x)"
    return [time, cpu, _memory(ours)]


def _lead(ours: Score, best: Score) -> str:
    if ours.failed or best.failed or (ours.timed_out and best.timed_out):
        return ""
    lead = round(best.seconds / ours.seconds, 2)
    bound = "over " if best.timed_out else "under " if ours.timed_out else ""
    is_loss = lead < 1 and not best.timed_out
    return f"**{bound}{lead:.2f}x, a loss**" if is_loss else f"{bound}{lead:.2f}x"


def _usage(score: Score) -> str:
    return ", ".join(filter(None, [duration(score), _memory(score)]))


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds > 0.099 else f"{seconds * 1000:.2g} ms"


def _memory(score: Score) -> str:
    """A very short run can be over before the first sample."""
    is_known = score.finished and score.peak_memory > MIB
    return format_size(score.peak_memory // MIB * MIB) if is_known else ""


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)
