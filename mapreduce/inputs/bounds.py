"""Where a task starts and stops reading a segment, under a checkpoint. See `spans.py`."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from mapreduce.inputs.files.windows import Cuts, Window, is_mid_line
from mapreduce.storage import store_of


class Bounds:
    """With no deadline there is no checkpoint, and it lets everything through."""

    def __init__(self, cuts: Cuts | None, count_skips: Callable[[], int]) -> None:
        self._cuts, self.count_skips = cuts, count_skips
        self.deadline: Any = None  # when to stop at the next record
        self._paused: Iterator[Window] | None = None  # the windows from where it last stopped
        self.begin(0, 0)

    def begin(self, low: int, high: int) -> None:
        """Read a segment's records from the position `low` up to `high`, or with 0 to its end."""
        self.low, self.high = low, high or 1 << 63
        self.stopped_at: int | None = None
        self.row_group: int | None = None  # the byte at which the present one starts
        self._skipped: int | None = None  # before the present batch, once there is one
        self._present: tuple[Window, Iterator[Window]] | None = None

    def within(self, windows: Iterator[Window]) -> Iterator[Window]:
        """Cut a segment's windows to its bounds and to the deadline."""
        if self.deadline is None:
            return windows
        windows, self._paused = self._paused or windows, None
        return self._bounded(windows)

    def _bounded(self, windows: Iterator[Window]) -> Iterator[Window]:
        is_at_cut = True
        for whole in windows:
            if whole.offset >= self.high:
                store_of(whole.file.path).confirm(whole.file)
                return
            window = whole.between(self.low, self.high)
            if window.data or not whole.data:
                self._present = window, windows
                if is_at_cut and self.stops_at(window.offset):
                    return
                yield window
                is_at_cut = not is_mid_line(window.data, self._cuts)

    def stops_at(self, position: int) -> bool:
        """Before each batch is parsed, stop if the deadline has passed and one has been read."""
        if self.deadline is None:
            return False
        has_read, self._skipped = self._skipped is not None, self.count_skips()
        if has_read and self.deadline.has_passed():
            self.stop(position)
        return self.stopped_at is not None

    def may_stop_in_batch(self) -> bool:
        """The rest of it would be parsed again, so parsing must have skipped nothing."""
        return self.deadline is not None and self._skipped == self.count_skips()

    def stop(self, position: int) -> None:
        self.stopped_at = position
        if self._present:  # keep the file open, or each part would unpack it from its start
            window, rest = self._present
            self._paused = chain([window.between(position, self.high)], rest)
