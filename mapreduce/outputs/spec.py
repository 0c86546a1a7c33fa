"""What the user has asked to be written, worked out from the output's name and the settings."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from mapreduce.arguments import check_choice, check_flags, check_names
from mapreduce.errors import UsageError, shorten
from mapreduce.outputs import FORMATS
from mapreduce.resources.sizes import parse_size
from mapreduce.storage.compression import compression_of
from mapreduce.storage.store import shown

_FORMAT_OF_EXTENSION = {name: name for name in FORMATS} | {
    **dict.fromkeys(["ndjson", "json"], "jsonl"),
    **dict.fromkeys(["pq", "parq"], "parquet"),
    "txt": "tsv",
}
# To write TSV under one of these names would only fail later, in another program.
_OTHER_FORMATS = {
    *("xls", "xlsm", "xlsb", "ods", "docx", "pdf", "arrow", "feather", "ipc", "orc", "avro"),
    *("npy", "npz", "pkl", "pickle", "h5", "hdf5", "tfrecord", "msgpack"),
    *("db", "sqlite", "sqlite3", "duckdb"),
}
_OTHER_PACKINGS = {
    *("zip", "tar", "tgz", "tbz2", "txz", "7z", "rar"),
    *("lz4", "lzma", "lzo", "br", "snappy", "sz", "zstd", "gzip", "bgz"),
}


class OutputSpec(NamedTuple):
    name: str  # a path or a URL; a folder's ends in a slash, unless the folder exists
    format: str = "tsv"
    compression: str = ""  # as an extension, with its dot
    extensions: str = ""  # of a folder's parts, the compression's too
    header: tuple[str, ...] | None = None
    schema: Any = None
    partition_by: tuple[str, ...] = ()
    part_size: int | None = None
    overwrite: bool = False


def spec_of(name: str | None, given: Mapping[str, Any]) -> OutputSpec | None:
    """Check the settings that concern the output `name`, and return them with its format."""
    if "format" in given:
        check_choice("format", given["format"], FORMATS)
    check_flags(overwrite=given.get("overwrite", False))
    if name is None:
        for setting in ("partition_by", "part_size", "overwrite"):
            if given.get(setting):
                raise UsageError(f"{setting} needs an output")
        return None
    spec = _named(name, given.get("format"))._replace(
        header=given.get("header"),
        schema=given.get("schema"),
        part_size=_part_size(given["part_size"]) if "part_size" in given else None,
        overwrite=bool(given.get("overwrite")),
    )
    if spec.schema is not None and spec.format != "parquet":
        raise UsageError(f"schema is for Parquet, and {shown(name)} is {spec.format}")
    if spec.header is not None and spec.format == "bin":
        raise UsageError("a .bin output has no fields for header to name")
    if "partition_by" not in given:
        return spec
    if name == "-":
        raise UsageError("partition_by needs an output folder")
    fields = given["partition_by"]
    fields = check_names("partition_by", [fields] if isinstance(fields, str) else fields)
    return spec._replace(name=name.rstrip("/") + "/", partition_by=fields)


def check_schema(schema: object) -> None:
    if not isinstance(schema, getattr(sys.modules.get("pyarrow"), "Schema", ())):
        raise UsageError(f"schema must be a pyarrow.Schema, not {shorten(schema)}")


def _named(name: str, asked: str | None) -> OutputSpec:
    base = shown(name).rstrip("/").rpartition("/")[2]
    extensions = base.split(".")[1:]
    compression = f".{extensions.pop()}" if compression_of(base) else ""
    extension = extensions[-1] if extensions else ""
    if extension.lower() in _OTHER_PACKINGS or (extension.lower() in _OTHER_FORMATS and not asked):
        raise UsageError(
            f"cannot write {shown(name)} as .{extension}; the formats are "
            f"{', '.join(FORMATS)}, and the compressions gz, bz2, xz and zst"
        )
    implied = _FORMAT_OF_EXTENSION.get(extension.lower())
    chosen = asked or implied or "tsv"
    if compression and chosen in ("parquet", "xlsx"):
        raise UsageError(f"{chosen} is compressed already; drop the {compression} of {shown(name)}")
    of_format = f".{extension}" if implied == chosen else f".{asked}" if asked else ""
    return OutputSpec(name, chosen, compression, of_format + compression)


def _part_size(size: Any) -> int:
    try:
        if parsed := parse_size(size):
            return parsed
    except (ValueError, OverflowError) as error:
        raise UsageError(f"part_size: {error}") from None
    raise UsageError("part_size must be more than 0")
