"""Fuzzes the tokeniser, `--top`, the key codec, run files and CSV under AddressSanitizer.

It builds a sanitized copy of the kernels for itself, which takes Linux and gcc.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.processes import ROOT
from checks.watching import expect

TARGETS = ("tokeniser", "top", "keys", "runs", "csv_cells")
_BUILD_FILES = ("setup.py", "pyproject.toml", "README.md")
_SANITIZED = {"CFLAGS": "-O1 -g1 -fsanitize=address", "LDFLAGS": "-fsanitize=address"}


def _build(copy: Path) -> None:
    for package in ("mapreduce", "benchmarks", "checks", "tests"):
        shutil.copytree(ROOT / package, copy / package, ignore=shutil.ignore_patterns("*.so"))
    for name in _BUILD_FILES:
        shutil.copy(ROOT / name, copy)
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(
        command, cwd=copy, env=os.environ | _SANITIZED, stdout=subprocess.DEVNULL, check=True
    )
    built = [b"__asan_init" in kernel.read_bytes() for kernel in copy.glob("mapreduce/*/*.so")]
    expect(built and all(built), "the kernels were built without the sanitizer")


def _environment(copy: Path) -> dict[str, str]:
    libraries = (
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    return os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:abort_on_error=1",  # so that Python shows its stack too
        "PYTHONFAULTHANDLER": "1",
        "PYTHONMALLOC": "malloc",  # so that each object has its own guard zones
        "PYTHONPATH": f"{copy}{os.pathsep}{copy / 'tests'}",
    }


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(TARGETS))
@click.option("--seconds", type=click.FloatRange(0), default=600, help="For each target.")
@click.option("--seed", default=0, help="The first case's seed; the others count up from it.")
def main(targets: Sequence[str], seconds: float, seed: int) -> None:
    failed = []
    with tempfile.TemporaryDirectory(prefix="fuzz-") as folder:
        copy, last_seed = Path(folder), Path(folder, "seed")
        click.echo("building the kernels with AddressSanitizer")
        _build(copy)
        for target in targets or TARGETS:
            arguments = map(str, (target, seconds, seed, last_seed))
            command = [sys.executable, "-m", "checks.fuzz_targets", *arguments]
            last_seed.write_text(str(seed))
            if subprocess.run(command, cwd=copy, env=_environment(copy)).returncode:
                failed.append(f"{target} --seed {last_seed.read_text()}")
            else:
                click.echo(f"{target}: {int(last_seed.read_text()) - seed + 1:,} cases, no finding")
    sys.exit(f"FAILED: {', '.join(failed)}" if failed else 0)
