"""What the tests share: tiny buffers, real processes and the word count oracle."""

import subprocess
import sys
import unicodedata
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from mapreduce.resources import budget

ROOT = Path(__file__).resolve().parent.parent
MR = [sys.executable, "-m", "mapreduce"]
TINY = {
    "working": 4096,
    "window": 64,
    "block": 32,
    "load": 256,
    "fan_in": 3,
    "piece": 128,
    "task": 1024,
    "in_process": 0,
    "uncompressed": 0,
}


@contextmanager
def tiny_buffers(**sizes):
    """Shrink the budget's sizes, so that a few bytes spill, merge in passes and fill many tasks."""
    divide = budget.divide
    with mock.patch.object(budget, "divide", lambda *a: divide(*a)._replace(**TINY | sizes)):
        yield


def run_mr(*arguments, stdin=b"", **options):
    """Run the command line to its end. Its stdout and stderr are bytes."""
    return _run([*MR, *map(str, arguments)], stdin, options)


def run_python(*arguments, stdin=b"", **options):
    return _run([sys.executable, *map(str, arguments)], stdin, options)


def _run(command, stdin, options):
    return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)


def ranked(counts):
    """Return a Counter's items as the engine orders them."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


def count_words(text):
    return ranked(Counter(unicodedata.normalize("NFC", text).split()))


def as_tsv(counts):
    return "".join(f"{word}\t{count}\n" for word, count in counts).encode()
