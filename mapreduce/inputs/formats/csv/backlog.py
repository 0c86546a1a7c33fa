"""The unread text of a CSV file, in which its header is found and its rows are cut."""

from collections.abc import Iterator

from mapreduce.inputs.files.windows import Place, Window
from mapreduce.kernels.text.lines import count_lines, find_line_cut
from mapreduce.storage.store import InputFile


class Backlog:
    """The text that is still to be parsed. `data` holds some of it, always whole lines."""

    def __init__(self, file: InputFile, windows: Iterator[Window], limit: int) -> None:
        self.file, self.windows, self.limit = file, windows, limit
        self.data = memoryview(b"")
        self._offset = self._lines = 0

    def place(self) -> Place:
        return Place(self.file, self._offset, self._lines, 0)

    def extend(self) -> bool:
        """Hold more, if there is any. Doubling keeps the search for a long row's end linear."""
        parts, size = [self.data] if self.data else [], len(self.data)
        for window in self.windows:
            self._offset = window.offset - size
            parts.append(window.data)
            size += len(window.data)
            if size > min(2 * len(self.data), self.limit):
                break
        if size == len(self.data):
            return False
        self.data = parts[0] if len(parts) == 1 else memoryview(b"".join(parts))
        return True

    def take(self, size: int, header: object = None) -> Window:
        window = Window(self.data[:size], self.file, self._offset, self._lines, header)
        self.data = self.data[size:]
        self._offset += size
        self._lines += count_lines(window.data)
        return window

    def lines(self) -> Iterator[Window]:
        """Yield the next lines, as far as the limit, without taking them."""
        at, number = 0, self._lines
        while at < len(self.data) or (at <= self.limit and self.extend()):
            cut = find_line_cut(self.data, at + 1)
            end = cut if cut >= 0 else len(self.data)
            yield Window(self.data[at:end], self.file, self._offset + at, number)
            at, number = end, number + 1

    def drop_lines(self, count: int) -> None:
        for _ in range(count):
            self.take(len(next(self.lines()).data))
