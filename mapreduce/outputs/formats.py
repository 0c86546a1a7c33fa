"""The formats that a job's records are written in."""

from typing import NamedTuple

from mapreduce.kernels.formats.record_formats import Jsonl, RecordFormat, Tsv


class RecordFormats(NamedTuple):
    """How one kind of job writes its records: for a `Result`, and in each output format."""

    kept: type[RecordFormat] = RecordFormat
    tsv: type[RecordFormat] = Tsv
    jsonl: type[RecordFormat] = Jsonl
