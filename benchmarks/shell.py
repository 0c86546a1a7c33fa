"""The shell in which inputs are made and contenders run."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.machine import CORES

_CHECKOUT = Path(__file__).resolve().parent.parent


def start(command: str, folder: Path, stdout: int, stderr: int | None) -> subprocess.Popen[bytes]:
    """Start a command in a process group of its own, with this Python first on the path."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(_CHECKOUT),
        "EXAMPLES": str(_CHECKOUT / "examples"),
        "CORES": str(CORES),
    }
    return subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        process_group=0,
    )
