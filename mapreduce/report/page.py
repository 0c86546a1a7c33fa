"""Fills in the page's template, which escapes all that it is given."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mapreduce.engine.job import Job
from mapreduce.engine.metrics import JobMetrics
from mapreduce.report import plots
from mapreduce.report.advice import advice
from mapreduce.report.summary import JobSummary, label
from mapreduce.resources.sizes import format_size


def render(job: Job, stats: dict[str, Any], metrics: JobMetrics, compression: str) -> str:
    summary = JobSummary(job, stats, metrics, compression)
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(size=format_size, number="{:,}".format, label=label)
    return environment.get_template("page.html").render(
        summary=summary,
        stats=summary.stats,
        advice=advice(summary),
        plots=plots.draw(summary),
        colours=plots.COLOURS,
    )
