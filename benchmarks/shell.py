"""The shell in which inputs are made and contenders run."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.machine import CORES
from benchmarks.processes import ROOT

BASH = ["bash", "-o", "pipefail", "-c"]


def environment() -> dict[str, str]:
    """Return the variables of a command, with this Python and this checkout first on the paths."""
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "EXAMPLES": str(ROOT / "examples"),
        "CORES": str(CORES),
    }


def make(command: str, path: Path) -> None:
    """Run a command that writes `path`, which it calls `{}`, in that file's folder."""
    filled = [*BASH, command.replace("{}", path.name)]
    quiet = subprocess.DEVNULL
    subprocess.run(
        filled, cwd=path.parent, env=environment(), stdin=quiet, stdout=quiet, check=True
    )


def generate(arguments: str, path: Path) -> None:
    """Write `path` with data_gen."""
    make(f"python -m data_gen {arguments} -o {{}}", path)
