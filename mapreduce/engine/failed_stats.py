"""The stats file of a job that fails or is interrupted."""

import os
import signal
from contextlib import ExitStack, closing
lazy import json

from mapreduce.engine.interrupts import Interrupts
from mapreduce.engine.metrics import JobMetrics
from mapreduce.errors import Error, UsageError, warn
from mapreduce.outputs.opening import open_target
from mapreduce.outputs.spec import OutputSpec
from mapreduce.outputs.targets import Target
from mapreduce.storage.store import is_url

_OPENING = b'{\n  "input_bytes": '  # of every stats file


class FailedStats:
    """Its methods are exit callbacks. They raise nothing, so the job's own error goes on."""

    def __init__(self, name: str | None, metrics: JobMetrics, interrupts: Interrupts) -> None:
        self._name, self._metrics, self._interrupts = name, metrics, interrupts
        self._file: Target | None = None

    def use(self, file: Target | None, undo: ExitStack) -> None:
        """Take the job's open stats file, to write it before `undo` closes it."""
        self._file = file
        undo.push(self._write)

    def write_early(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Cover a failure before the file was opened, such as a missing input."""
        if self._file is None and not isinstance(error, UsageError):
            self._write(kind, error, traceback)

    def _write(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None or self._name is None:
            return
        try:
            if self._file:
                self._publish(self._file, error)
            elif _is_replaceable(self._name):
                with closing(open_target(OutputSpec(self._name))) as file:
                    self._publish(file, error)
        except Exception as problem:
            if str(problem) != str(error):
                warn(f"the failed job's stats were not written: {problem}")

    def _publish(self, file: Target, error: BaseException) -> None:
        stats = self._metrics.stats_so_far() | {"failed": True, "error": self._reason(error)}
        file.write_chunks([(json.dumps(stats, indent=2) + "\n").encode()])
        file.publish()

    def _reason(self, error: BaseException) -> str:
        if number := self._interrupts.received:
            return f"interrupted by {signal.Signals(number).name}"
        return str(error) if isinstance(error, Error) else repr(error)


def _is_replaceable(name: str) -> bool:
    """Until the inputs are listed, any file but earlier stats might be one of them."""
    path = os.path.expanduser(name)
    if not os.path.isfile(path):
        return not is_url(name) and not os.path.exists(path)
    with open(path, "rb") as file:
        return file.read(len(_OPENING)) in (_OPENING, b"")
