"""`skip_errors` in a task: calls the mapper so that a call that fails leaves nothing behind."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from mapreduce.callbacks.task_state import TaskState
from mapreduce.callbacks.user_errors import is_skippable
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.kernels.calls.mapping import snapshot


class ErrorSkipper:
    """Holds back what a call yields and counts until it has returned."""

    def __init__(self, allowed: int, reading: Reading, state: TaskState) -> None:
        self._allowed, self._reading, self._state = allowed, reading, state
        self._counted = defaultdict[str, float](int)

    def outputs(
        self,
        gather: Callable[[Any], list[Any]],
        mapper: Callable[[Any], Any],
        batch: Batch,
        index: int,
        record: object,
    ) -> list[Any]:
        """Return `gather(mapper(record))`, or nothing if that raises and may be skipped."""
        state, counted = self._state, self._counted
        as_read = snapshot(record) if self._reading.rejects else record  # the mapper may change it
        totals, state.counters = state.counters, counted
        try:
            outputs = gather(mapper(record))
        except Exception as error:
            if not is_skippable(error):
                raise
            counted.clear()
            self._reading.skip_error(batch.where(index), error, as_read, self._allowed)
            return []
        finally:
            state.counters = totals
        if counted:
            for name, amount in counted.items():
                totals[name] += amount
            counted.clear()
        return outputs
