"""Fills in the page's template, which escapes all that it is given."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from mapreduce.engine.report import plots
from mapreduce.engine.report.facts import Facts, label
from mapreduce.engine.report.verdict import verdict
from mapreduce.sizes import format_size


def page(facts: Facts) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(size=format_size, number="{:,}".format, label=label)
    return environment.get_template("page.html").render(
        facts=facts,
        stats=facts.stats,
        verdict=verdict(facts),
        plots=plots.draw(facts),
        colours=plots.COLOURS,
    )
