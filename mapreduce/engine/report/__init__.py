"""A self-contained page about a finished job."""

from importlib.util import find_spec
from typing import Any

from mapreduce.engine.job import Job
from mapreduce.engine.ledger import Ledger
from mapreduce.errors import missing_extra
lazy from mapreduce.engine.report.facts import Facts
lazy from mapreduce.engine.report.page import page


def check() -> None:
    """Fail before the job if a library is missing. Loading it now would eat into the budget."""
    for module in ("jinja2", "matplotlib"):
        if find_spec(module) is None:
            raise missing_extra(module, "report")


def render(job: Job, stats: dict[str, Any], ledger: Ledger) -> str:
    return page(Facts(job, stats, ledger))
