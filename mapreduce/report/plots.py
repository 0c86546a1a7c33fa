"""The report's plots. No text of the user's goes into one: the page shows that, in its own fonts.

They are bitmaps, so that a job of a million tasks has a page no larger than any other's.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from io import BytesIO
from itertools import accumulate

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, MultipleLocator

from mapreduce.engine.metrics import EARLIER
from mapreduce.report.summary import DRIVER, JobSummary
from mapreduce.resources.sizes import format_size

DIED = "died, retried"
COLOURS = {
    "map": "#4477aa",
    "combine": "#999933",
    "merge": "#ccbb44",
    "reduce": "#228833",
    "sort": "#66ccee",
    "load": "#66ccee",
    "superstep": "#aa3377",
    "partition": "#aa7755",
    "restore": "#44aa99",
    "encode": "#ee9944",
    EARLIER: "#bbbbbb",
    "pack": "#ee9944",
    "write": "#555555",
    DRIVER: "#bbbbbb",
    DIED: "#dd2222",
}
_STYLE = {"axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
_WIDE, _NARROW = 10, 4.9  # inches
_MOST_OUTLINED = 300  # among more tasks, the outlines would hide the bars
_FARTHEST_BUDGET = 10  # times the peak; on a larger scale the bars would vanish


def draw(summary: JobSummary) -> dict[str, str]:
    """Return the plots that there is data for, as URLs."""
    plots = {}
    with matplotlib.style.context(["default", _STYLE]):  # whatever style the caller has set
        if summary.entries:
            height = 0.9 + 0.3 * min(len(summary.workers), 20)
            plots["timeline"] = _picture(_timeline, summary, _WIDE, height)
            plots["memory"] = _picture(_memory, summary, _NARROW, 2.3)
        if summary.partitions:
            plots["partitions"] = _picture(_partitions, summary, _NARROW, 2.3)
        if summary.frequencies:
            plots["ranks"] = _picture(_ranks, summary, _NARROW, 4)
    return plots


def _picture(
    plot: Callable[[Axes, JobSummary], None], summary: JobSummary, width: float, height: float
) -> str:
    figure, png = Figure((width, height), layout="constrained"), BytesIO()
    plot(figure.subplots(), summary)
    figure.savefig(png, format="png", dpi=160)
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()


def _timeline(axes: Axes, summary: JobSummary) -> None:
    rows = {worker: row for row, worker in enumerate(summary.workers, 1)}
    bars = defaultdict(list)
    for entry in summary.entries:
        kind = DIED if entry.death else entry.phase
        bars[kind, rows[entry.worker]].append((entry.began, entry.ended - entry.began))
    outline = 0.5 if len(summary.entries) <= _MOST_OUTLINED else 0
    for (kind, row), spans in bars.items():
        axes.broken_barh(spans, (row - 0.4, 0.8), fc=COLOURS[kind], ec="white", lw=outline)
    kinds = dict.fromkeys(kind for kind, _ in bars)
    legend = [Patch(color=COLOURS[kind], label=kind) for kind in kinds]
    axes.figure.legend(handles=legend, loc="outside upper right", ncols=len(kinds), frameon=False)
    axes.set(xlim=(0, summary.stats["seconds"]), ylim=(len(rows) + 0.5, 0.5))
    axes.set(xlabel="seconds", ylabel="worker")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _memory(axes: Axes, summary: JobSummary) -> None:
    budget, peak = summary.stats["memory"], max(summary.stats["peak_memory"], 1)
    boxes = [
        [
            (stage.began, 0),
            (stage.began, stage.memory),
            (stage.ended, stage.memory),
            (stage.ended, 0),
        ]
        for stage in summary.stages
    ]
    axes.add_collection(
        PolyCollection(boxes, fc=[COLOURS[stage.phase] for stage in summary.stages])
    )
    is_in_sight = budget <= _FARTHEST_BUDGET * peak
    level = budget if is_in_sight else 1.2 * peak
    if is_in_sight:
        axes.axhline(budget, color="black", linestyle="--", linewidth=1)
    note = f"budget {format_size(budget)}" + ("" if is_in_sight else ", far above")
    axes.text(summary.stats["seconds"], level, note, ha="right", va="bottom")
    axes.set(xlim=(0, summary.stats["seconds"]), xlabel="seconds")
    _show_sizes(axes, int(max(level, peak)))


def _partitions(axes: Axes, summary: JobSummary) -> None:
    edges = [number + 0.5 for number in range(len(summary.partitions) + 1)]
    axes.stairs(summary.partitions, edges, fill=True, color=COLOURS["reduce"])
    if len(edges) <= _MOST_OUTLINED // 3:
        axes.vlines(edges, 0, max(summary.partitions), color="white")
    axes.set(xlabel="partition, in key order")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _show_sizes(axes, max(summary.partitions))


def _ranks(axes: Axes, summary: JobSummary) -> None:
    """Keys with one count share a step, from the first of their ranks to the last."""
    counts = sorted(summary.frequencies, reverse=True)
    ranks = list(accumulate((summary.frequencies[count] for count in counts), initial=1))
    axes.set(xscale="log", yscale="log", xlabel="rank", ylabel="count")
    axes.stairs(counts, ranks, baseline=None, color=COLOURS["map"], linewidth=1.5)
    axes.grid(alpha=0.3)


def _show_sizes(axes: Axes, most: int) -> None:
    axes.set_ylim(0, 1.12 * most)
    axes.yaxis.set_major_locator(MultipleLocator(1 << (most // 5).bit_length()))
    axes.yaxis.set_major_formatter(lambda size, _: format_size(size))
