"""A self-contained page about a finished job."""

from importlib.util import find_spec

from mapreduce.engine.execute import RenderReport
from mapreduce.engine.settings import Options
from mapreduce.errors import missing_extra
lazy from mapreduce.report.page import render


def renderer(options: Options) -> RenderReport | None:
    """Fail before the job if a library is missing. Loading it now would eat into the budget."""
    if options.report is None:
        return None
    for module in ("jinja2", "matplotlib"):
        if find_spec(module) is None:
            raise missing_extra(module, "report")
    compression = options.writing.compression.lower() if options.writing else ""
    return lambda job, stats, metrics: render(job, stats, metrics, compression)
