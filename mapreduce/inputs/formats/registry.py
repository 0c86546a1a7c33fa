"""The input formats, by name and by extension. A new format's reader is entered here."""

from typing import Any

from mapreduce.arguments import check_choice
from mapreduce.errors import UsageError
from mapreduce.inputs import INPUT_FORMATS
from mapreduce.inputs.formats.reader import Reader
from mapreduce.inputs.formats.text import TextReader, WholeFileReader
from mapreduce.storage.compression import format_extension
from mapreduce.storage.store import InputFile
lazy from mapreduce.inputs.formats.csv.reader import CsvReader
lazy from mapreduce.inputs.formats.jsonl import JsonlReader
lazy from mapreduce.inputs.formats.parquet.reader import ParquetReader

_OPTIONS_OF_SOME_FORMATS = {
    "skip_rows": ("text", "csv"),
    **dict.fromkeys(["names", "delimiter", "quoting"], ("csv",)),
}
_FORMAT_OF_EXTENSION = {
    **dict.fromkeys(["jsonl", "ndjson", "json"], "jsonl"),
    **dict.fromkeys(["csv", "tsv"], "csv"),
    "parquet": "parquet",
}


def reader_of(name: str, **options: Any) -> Reader:
    check_choice("input_format", name, INPUT_FORMATS)
    for option, formats in _OPTIONS_OF_SOME_FORMATS.items():
        if option in options and name not in formats:
            raise UsageError(f"{option} is for {' and '.join(formats)} input, and this is {name}")
    if name == "jsonl":
        return JsonlReader(**options)
    if name == "csv":
        return CsvReader(**options)
    if name == "parquet":
        return ParquetReader(**options)
    if options["field"] is not None:
        raise UsageError(f"the {name} format has no fields; use jsonl, csv or parquet")
    return TextReader(**options) if name == "text" else WholeFileReader(**options)


class ByExtension(Reader):
    """Chooses each file's reader by the file's extension."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{name: options[name] for name in options.keys() - {"skip_rows"}})
        self._options = options
        self._readers: dict[str, Reader] = {}

    def settings(self) -> object:
        return self._options | {"skip_bad": None}

    def for_file(self, file: InputFile, takes_text: bool) -> Reader:
        name = _FORMAT_OF_EXTENSION.get(format_extension(file.name))
        if name is None:
            raise UsageError(f"{file.name}: its name does not tell its format; give --input-format")
        if name not in self._readers:
            self._readers[name] = reader_of(name, **self._options)
        return self._readers[name].for_file(file, takes_text)
