"""Gives rows the fields that their `name=value` folders stand for."""

from collections.abc import Iterable, Iterator
from typing import Any

from mapreduce.inputs.files.windows import Window
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.reading import Batch, Reading, Text
from mapreduce.storage.store import InputFile
lazy from mapreduce.inputs.formats.cell_types import BadCell, convert_record
lazy from mapreduce.inputs.formats.fields import NoSuchField, field_of


def reader_for(file: InputFile, reader: Reader, takes_text: bool) -> Reader:
    """Return the reader for one file, or refuse the file before work starts."""
    reader = reader.for_file(file, takes_text)
    if not file.partition or reader.adds_folders:
        return reader
    wanted = reader.wanted
    if wanted is not None and not any(name in wanted for name, _ in file.partition):
        return reader
    return _Partitioned(reader, file)


class _Partitioned(Reader):
    """Reads whole rows, since only those tell whether a row has such a field of its own."""

    def __init__(self, reader: Reader, file: InputFile) -> None:
        super().__init__(reader.encoding, reader.errors, None, reader.skip_bad)
        self.field, self.columns = reader.field, reader.columns
        self.can_spool, self.libraries = reader.can_spool, reader.libraries
        self.has_large_windows = reader.has_large_windows
        self._rows = reader.of_whole_rows()
        # The types of fields that the file's own rows may lack wait until those have been added.
        self.types, folders = reader.types, dict(file.partition)
        self._late_types = {
            name: kind
            for name, kind in (reader.types or {}).items()
            if name in folders or (self.wanted and "." in name)
        }
        early = {n: kind for n, kind in (reader.types or {}).items() if n not in self._late_types}
        self._rows.types = early or None

    def can_split(self, file: InputFile) -> bool:
        return self._rows.can_split(file)

    def windows(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Window]:
        return self._rows.windows(file, start, end, reading)

    def batches(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Batch]:
        for batch in self._rows.batches(file, start, end, reading):
            yield self._completed(batch, file, reading)

    def texts(self, file: InputFile, start: int, end: int, reading: Reading) -> Iterator[Text]:
        return self.batches(file, start, end, reading)

    def batches_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Batch]:
        for window in windows:
            for batch in self._rows.batches_in([window], reading):
                yield self._completed(batch, window.file, reading)

    def texts_in(self, windows: Iterable[Window], reading: Reading) -> Iterator[Text]:
        return self.batches_in(windows, reading)

    def parse(self, window: Window, reading: Reading) -> Batch:
        return self._completed(self._rows.parse(window, reading), window.file, reading)

    def _completed(self, batch: Batch, file: InputFile, reading: Reading) -> Batch:
        for name, value in dict(file.partition).items():
            for row in batch.records:
                if isinstance(row, dict):
                    row.setdefault(name, value)
        if self.wanted is None and not self._late_types:
            return batch
        records, positions = [], []
        for index, row in enumerate(batch.records):
            try:
                records.append(self._converted(self._selected(row)))
                positions.append(index if batch.positions is None else batch.positions[index])
            except (NoSuchField, BadCell) as error:
                reading.skip(batch.where(index), str(error), row, self.skip_bad)
        return batch._replace(records=records, positions=positions)

    def _selected(self, row: Any) -> Any:
        if self.field is not None:
            return field_of(row, self.field)
        return row if self.columns is None else {n: field_of(row, n) for n in self.columns}

    def _converted(self, record: Any) -> Any:
        if not self._late_types:
            return record
        return convert_record(record, self._late_types, self.field)
