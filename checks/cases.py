"""Makes a command of named cases, each of which gets a temporary folder and a scale."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from checks.watching import Failure

Case = Callable[[Path, float], None]


def command(about: str | None, cases: Sequence[Case]) -> click.Command:
    named = {case.__name__.replace("_", "-"): case for case in cases}
    epilog = "\b\nCases:\n" + "\n".join(f"  {name:14}{c.__doc__}" for name, c in named.items())

    @click.command(help=about, epilog=epilog)
    @click.argument("names", nargs=-1, type=click.Choice(list(named)), metavar="[CASE]...")
    @click.option("--scale", type=click.FloatRange(0.001), default=1.0, help="Multiplies sizes.")
    @click.option("--folder", type=click.Path(exists=True), help="For the data, instead of TMPDIR.")
    def main(names: Sequence[str], scale: float, folder: str | None) -> None:
        failed = [name for name in names or named if not _passes(name, named[name], scale, folder)]
        sys.exit(f"FAILED: {', '.join(failed)}" if failed else 0)

    return main


def _passes(name: str, case: Case, scale: float, parent: str | None) -> bool:
    click.echo(f"{name}: {case.__doc__}" + (f" (At scale {scale}.)" if scale != 1 else ""))
    with tempfile.TemporaryDirectory(prefix="checks-", dir=parent) as folder:
        try:
            case(Path(folder).resolve(), scale)
        except Failure as failure:
            click.echo(f"  FAILED: {failure}")
            return False
    return True
