"""Which rows below a header are data, which are passed over, and which are malformed."""

from collections.abc import Iterator

from mapreduce.errors import Error, shorten
from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats.csv.dialects import csv, unescape
from mapreduce.inputs.formats.csv.headers import Header
from mapreduce.inputs.reading import Reading
from mapreduce.kernels.formats.csv import ends_a_line, has_anagram


def may_repeat_header(window: Window, header: Header) -> bool:
    if names := header.sorted_names:
        delimiter, longest = header.dialect.delimiter, max(names, key=len)
        line, cell = (text.encode(errors="replace") for text in (delimiter.join(names), longest))
        if has_anagram(window.data, line, cell, ord(delimiter)):
            return True
        if len(header.variants) == 2 and "".join(names).isprintable():
            return False  # the header is spelt plainly, so that pass has ruled it out too
    return any(ends_a_line(window.data, variant) for variant in header.variants)


class Rows:
    """Yields each row of data in a window, and notes its line there in `positions`."""

    def __init__(
        self, window: Window, header: Header, lines: list[str], reading: Reading, skip_bad: int
    ) -> None:
        self._window, self._header, self._lines = window, header, lines
        self._dialect, self._reading, self._skip_bad = header.dialect, reading, skip_bad
        self._rows = self._dialect.reader(lines)
        self._may_repeat = may_repeat_header(window, header)
        self.positions: list[int] = []

    def __iter__(self) -> Iterator[list[str]]:
        width, doubts_quotes = self._usual_width(), self._dialect.doubts_quotes
        rows, positions, position = self._rows, self.positions, 0
        while position < len(self._lines):
            try:
                for row in rows:
                    if doubts_quotes and rows.line_num > position + 1:
                        self._refuse_merged(position, rows.line_num)
                    if (len(row) == width and (row[0] or any(row))) or (
                        row := self._settle(row, position, rows.line_num)
                    ):
                        positions.append(position)
                        yield row
                    position = rows.line_num
            except csv.Error:
                if row := self._misquoted(position, rows.line_num):
                    positions.append(position)
                    yield row
                position = rows.line_num

    def reject_last(self, reason: str) -> None:
        """Count the row that was just yielded as malformed."""
        self._skip(self.positions.pop(), reason)

    def _usual_width(self) -> int:
        """Return the width at which a row that is not empty needs no closer look, or -1."""
        if self._may_repeat or self._dialect.quoting in ("backslash", "escapes"):
            return -1
        return self._header.named if self._header.indexes is None else self._header.width

    def _settle(self, row: list[str], position: int, end: int) -> list[str] | None:
        """Return the cells of a row that may be unusual, or None if it is left out."""
        header, dialect = self._header, self._dialect
        if dialect.quoting == "escapes":
            row = list(map(unescape, row or [""]))
        elif self._is_header(position, end):
            self._reading.skips.passed_over["repeated_headers"] += 1
            return None
        elif self._is_empty(row):
            self._reading.skips.passed_over["empty_rows"] += 1
            return None
        if self._may_repeat:
            self._refuse_reordered(row, position)
        if dialect.quoting == "backslash" and self._has_bare_escape(row, position, end):
            self._skip(position, "a quote is escaped outside quotes, which Spark does not write")
            return None
        # Only whole rows would lose what stands in a column that has no name.
        is_kept = header.indexes is not None or not any(row[header.named :])
        if header.named <= len(row) <= header.width and is_kept:
            return row
        return self._bare(position, end) or self._ragged(row, position)

    def _is_header(self, position: int, end: int) -> bool:
        if not self._may_repeat:
            return False
        text = "".join(self._lines[position:end]).rstrip("\r\n")
        variants = self._header.variants
        return text.encode() in variants or text.removeprefix("\ufeff").encode() in variants

    def _refuse_reordered(self, row: list[str], position: int) -> None:
        """Fail at a row of the header's names, which `_is_header` has not recognised."""
        names = self._header.sorted_names
        if len(row) != len(names):
            return
        if sorted(cell.removeprefix("\ufeff").strip().strip('"') for cell in row) == names:
            raise Error(
                f"{self._window.place(position)}: {shorten(row)} looks like another file's header, "
                "with the names in another order or spelling; read the files without joining "
                "them, or give --names with --skip-rows if it is data"
            )

    def _is_empty(self, row: list[str]) -> bool:
        if self._header.width == 1 and len(row) == 1:
            return False  # such as `""`, which is how an empty value is told from a blank line
        return not any(row) or (len(row) == 1 and row[0].isspace())

    def _has_bare_escape(self, row: list[str], position: int, end: int) -> bool:
        """Say whether a cell kept its `\\"` because no quotes were around it."""
        if not any('\\"' in cell for cell in row):
            return False
        text = "".join(self._lines[position:end])
        return any(
            '\\"' in cell and cell.replace("\\", "\\\\").replace('"', '\\"') not in text
            for cell in row
        )

    def _bare(self, position: int, end: int) -> list[str] | None:
        """Return a line's cells with their quotes as text, if that may be meant and fits."""
        line, dialect = self._lines[position], self._dialect
        if not dialect.doubts_quotes or end > position + 1 or dialect.ends_in_quotes(line):
            return None
        cells = dialect.bare_cells(line)
        is_full = len(cells) == self._header.width and not any(cells[self._header.named :])
        return cells if is_full else None

    def _refuse_merged(self, position: int, end: int) -> None:
        """Fail if the lines of a quoted row would each be a whole row."""
        lines = (line for line in self._lines[position:end] if line.strip("\r\n"))
        if all(line.count("\t") == self._header.width - 1 for line in lines):
            raise Error(
                f"{self._window.place(position)}: a quote joins {end - position} lines that each "
                "look like a row; give --quoting none if they are, or else --quoting double"
            )

    def _misquoted(self, position: int, end: int) -> list[str] | None:
        line = self._lines[position]
        if self._is_header(position, end):
            return self._settle([], position, end)
        if cells := self._bare(position, end):
            return cells
        advice = self._dialect.advice("".join(self._lines[position:end]))
        reason = f"a quote is not closed, or is misplaced: {shorten(line)}; {advice}"
        if position + 1 < len(self._lines) and self._dialect.ends_in_quotes(line):
            place = self._window.place(position)
            raise Error(f"{place}: {reason}; no later row can be told apart") from None
        self._skip(position, reason)
        return None

    def _ragged(self, row: list[str], position: int) -> list[str] | None:
        header, line = self._header, self._lines[position]
        reason = f"the header has {header.named} fields, this row {len(row)}: {shorten(row)}"
        if '\\"' in line:
            reason += f"; {self._dialect.advice(line)}"
        elif header.indexes is None:
            reason += f"; {header.if_title()}"
        self._skip(position, reason)
        return None

    def _skip(self, position: int, reason: str) -> None:
        text = "".join(self._lines[position : self._rows.line_num]).rstrip("\r\n")
        self._reading.skip(self._window.place(position), reason, text, self._skip_bad)
