"""Which fields name the folders, and what is left for the files."""

from typing import NamedTuple

from mapreduce.errors import UsageError
from mapreduce.kernels.formats.record_formats import Jsonl, Tsv
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.outputs.spec import OutputSpec


class Partitioning(NamedTuple):
    """How to take a job's records apart."""

    fields: tuple[str, ...]
    header: tuple[str, ...] | None  # of the whole record
    records: str  # see `TableFormat`
    is_bare: bool  # the files are TSV with no header, in which only a tuple is a row
    is_raw: bool  # they hold the bytes of the one other field


def partitioning_of(spec: OutputSpec, formats: RecordFormats) -> Partitioning:
    fields, header = spec.partition_by, spec.header or formats.names
    if not spec.header and spec.schema is not None and set(fields) <= set(spec.schema.names):
        header = tuple(spec.schema.names)
    if header is not None:
        for name in fields:
            if name not in header:
                raise UsageError(f"partition_by: {name!r} is none of {', '.join(header)}")
        if set(header) == set(fields):
            raise UsageError("partition_by leaves no field to write")
    is_bare = spec.format == "tsv" and not spec.header
    return Partitioning(fields, header, formats.records, is_bare, spec.format == "bin")


def within_folders(spec: OutputSpec, formats: RecordFormats) -> tuple[OutputSpec, RecordFormats]:
    """Describe the files, whose records lack the fields that their folders give."""
    if not spec.partition_by:
        return spec, formats
    partitioning = partitioning_of(spec, formats)
    header, schema = None, spec.schema
    if partitioning.header and not partitioning.is_bare:
        header = tuple(name for name in partitioning.header if name not in spec.partition_by)
    for name in spec.partition_by:
        if schema is not None and name in schema.names:
            schema = schema.remove(schema.get_field_index(name))
    return spec._replace(header=header, schema=schema), RecordFormats(formats.kept, Tsv, Jsonl)
