"""The output formats, by name. A new one is entered here, and in `outputs/spec.py`."""

from mapreduce.outputs.formats.base import OutputFormat, RecordFormats
from mapreduce.outputs.formats.text import TextFormat
from mapreduce.outputs.spec import OutputSpec
lazy from mapreduce.outputs.formats.excel import ExcelFormat
lazy from mapreduce.outputs.formats.parquet.format import ParquetFormat


def format_of(spec: OutputSpec, formats: RecordFormats) -> OutputFormat:
    if spec.format == "parquet":
        return ParquetFormat(spec, formats)
    return ExcelFormat(spec, formats) if spec.format == "xlsx" else TextFormat(spec, formats)
