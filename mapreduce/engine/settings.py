"""The settings that all kinds of job share, checked once."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from mapreduce.arguments import (
    check_flags,
    check_integer,
    check_names,
    check_path,
    check_plain_functions,
)
from mapreduce.errors import UsageError, shorten
from mapreduce.outputs.spec import OutputSpec, check_schema, spec_of
from mapreduce.resources import budget
from mapreduce.resources.sizes import format_size, parse_size
from mapreduce.storage.compression import compression_of

PathName = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The keyword arguments that every job takes.

    Attributes:
        workers: How many processes, one for each CPU by default. 0 runs the job in the caller's.
        memory: The job's budget, such as `"2G"`. By default, half of what is available.
        scratch: The folder for intermediate files and results.
        checkpoint: A folder or URL that keeps finished tasks, for a later run to reuse.
        cluster: A Dask client, cluster or scheduler's address to run on.
        format: The output's format. By default its name decides.
        header: The names of the fields of tuple records.
        schema: A `pyarrow.Schema` for Parquet. By default, one that fits every record.
        partition_by: Fields whose values name the output's subfolders, such as `lang=en/`.
        part_size: About how much goes in each part of a folder, before compression.
        overwrite: Whether to replace an earlier output in the output folder.
        keep: With an output, False leaves the `Result` only its stats and length.
        progress: Whether to show progress. By default, in a terminal or a notebook.
        report: The path of an HTML report to write.
        setup: A function that each worker calls before its first task.
        seed: Picks the numbers of `mr.random`.
        skip_errors: How many records may make the mapper raise, and be left out.
        rejects: A JSONL file for the records that `skip_errors` or `skip_bad` left out.

    >>> import mapreduce as mr
    >>> small = mr.Settings(workers=1, memory="256M")
    >>> mr.run(mr.items([1, 2, 3]), **small).stats["memory"]
    268435456
    """

    workers: int | None
    memory: int | str | None
    scratch: PathName | None
    checkpoint: PathName | None
    cluster: Any
    format: Literal["tsv", "csv", "jsonl", "parquet", "xlsx", "bin"] | None
    header: Sequence[str] | None
    schema: Any
    partition_by: str | Sequence[str] | None
    part_size: int | str | None
    overwrite: bool
    keep: bool
    progress: bool | None
    report: PathName | None
    setup: Callable[[], object] | None
    seed: int
    skip_errors: int
    rejects: PathName | None


class Options(NamedTuple):
    """The checked settings with their defaults, and where the job's outputs go."""

    workers: int | None = None
    memory: int | None = None
    scratch: str | None = None
    checkpoint: str | None = None
    cluster: Any = None
    header: tuple[str, ...] | None = None
    schema: Any = None
    keep: bool = True  # the records, for a `Result`
    progress: bool | None = None
    report: str | None = None
    setup: Callable[[], object] | None = None
    seed: int = 0
    skip_errors: int = 0
    rejects: str | None = None
    writing: OutputSpec | None = None
    output_key: str = ""  # under a checkpoint, a digest of how the output is encoded
    stats: str | None = None
    is_last_act: bool = False  # the process exits when the job ends

    @property
    def output(self) -> str | None:
        return self.writing.name if self.writing else None


def resolve(
    settings: Mapping[str, Any], output: PathName | None, stats: str | None = None
) -> Options:
    for name in settings.keys() - Settings.__annotations__:
        raise UsageError(f"no setting is named {name}; try {', '.join(Settings.__annotations__)}")
    named = {**settings, "output": output, "stats": stats}
    given = {name: value for name, value in named.items() if value is not None}
    for name in given.keys() & {"scratch", "checkpoint", "output"}:
        given[name] = _path(name, given[name])
    for name in given.keys() & {"stats", "report", "rejects"}:
        given[name] = _file(name, _path(name, given[name]))
    if "memory" in given:
        given["memory"] = _memory(given["memory"])
    for name in given.keys() & _MOST.keys():
        given[name] = check_integer(name, given[name], 0, _MOST[name])
    check_flags(progress=given.get("progress", False), keep=given.get("keep", True))
    check_plain_functions(setup=given.get("setup"))
    if "header" in given:
        given["header"] = check_names("header", given["header"])
    if "schema" in given:
        check_schema(given["schema"])
    writing = spec_of(given.get("output"), given)
    if writing is None and not given.get("keep", True):
        raise UsageError("keep=False needs an output, or the records would go nowhere")
    return Options(
        writing=writing, **{name: given[name] for name in given.keys() & Options._fields}
    )


_MOST = {"workers": 1 << 20, "seed": (1 << 64) - 1, "skip_errors": (1 << 63) - 1}


def _path(name: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise UsageError(f"{name} must be a path, not {shorten(path)}")
    return check_path(name, path)


def _file(name: str, path: str) -> str:
    if path.endswith("/") or os.path.isdir(os.path.expanduser(path)):
        raise UsageError(f"{name} must be a file, and {path} is a folder")
    if compression_of(path) and name != "rejects":
        raise UsageError(f"{name} is written uncompressed; give {path} another extension")
    return path


def _memory(size: str | int) -> int:
    try:
        memory = parse_size(size)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"memory: {error}") from None
    if memory < budget.LEAST:
        least = format_size(budget.LEAST)
        raise UsageError(f"memory must be at least {least}, not {format_size(memory)}")
    if memory >> 60:
        raise UsageError(f"memory must be below 1024P, not {shorten(size)}")
    return memory
