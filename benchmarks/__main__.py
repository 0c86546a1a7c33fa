"""The command line: `python -m benchmarks [ROW_OR_SUITE...]`."""

from pathlib import Path

import click

from benchmarks import report
from benchmarks.datasets import CACHE
from benchmarks.model import Role, Row, answers
from benchmarks.race import race
from benchmarks.rows import HEADINGS, SUITES

_OURS = {Role.PRODUCT, Role.VARIANT}


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, metavar="[ROW_OR_SUITE]...")
@click.option(
    "--runs", type=click.IntRange(0), default=3, help="Runs of each; 0 prints what is saved."
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=CACHE,
    help="Where inputs (about 9 GB) and scores are kept.",
)
@click.option("--only-product", is_flag=True, help="Compare with the peers' saved times.")
@click.option("--only-peers", is_flag=True, help="Compare with the product's saved times.")
@click.option(
    "--list", "listing", is_flag=True, help="List the rows, and any named ones' commands."
)
def main(
    names: tuple[str, ...],
    runs: int,
    data: Path,
    only_product: bool,
    only_peers: bool,
    listing: bool,
) -> None:
    """Time the product beside its peers, and print Markdown tables."""
    suites = _select(names)
    if only_product and only_peers:
        raise click.UsageError("give --only-product or --only-peers, not both")
    if listing:
        _list(suites, with_commands=bool(names))
        return
    data.mkdir(parents=True, exist_ok=True)
    roles = _OURS if only_product else set(Role) - _OURS if only_peers else set(Role)
    if wrong := _run(suites, roles, runs, data):
        raise click.ClickException(f"no answer, or different answers, in: {', '.join(wrong)}")


def _select(names: tuple[str, ...]) -> dict[str, list[Row]]:
    known = {*SUITES, *(row.name for rows in SUITES.values() for row in rows)}
    if unknown := sorted(set(names) - known):
        raise click.UsageError(f"no row or suite is named {', '.join(unknown)}; see --list")
    chosen = {
        suite: [row for row in rows if not names or suite in names or row.name in names]
        for suite, rows in SUITES.items()
    }
    return {suite: rows for suite, rows in chosen.items() if rows}


def _list(suites: dict[str, list[Row]], with_commands: bool) -> None:
    for suite, rows in suites.items():
        click.echo(suite)
        for row in rows:
            click.echo(f"  {row.name:18}{row.title}")
            for who in row.contenders if with_commands else ():
                click.echo(f"    {who.name}: {who.command}")


def _run(suites: dict[str, list[Row]], roles: set[Role], runs: int, data: Path) -> list[str]:
    """Print each suite as it ends, and return the names of the rows that went wrong."""
    click.echo(report.hardware())
    wrong = []
    for suite, rows in suites.items():
        results = {row: race(row, roles, runs, data) for row in rows}
        click.echo(f"\n{report.suite(HEADINGS[suite], results)}")
        for row, scores in results.items():
            unfinished = any(not scores[who].finished for who in scores if who.role in _OURS)
            if unfinished or len(answers(scores)) > 1:
                wrong.append(row.name)
    return wrong


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
