"""A multiprocess MapReduce engine: exact results, in bounded memory, on all cores.

import mapreduce as mr

mr.wordcount("books/*.txt", top=10)
mr.run("access.log", mapper, reducer)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mapreduce.context import counter, input_path
    from mapreduce.engine.settings import Settings
    from mapreduce.errors import Error
    from mapreduce.inputs.sources import Source, csv, files, items, jsonl, parquet, text
    from mapreduce.jobs.count import count
    from mapreduce.jobs.result import Result
    from mapreduce.jobs.run import run
    from mapreduce.jobs.supersteps import Vertex, supersteps
    from mapreduce.jobs.wordcount import wordcount

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Result",
    "Settings",
    "Source",
    "Vertex",
    "count",
    "counter",
    "csv",
    "files",
    "input_path",
    "items",
    "jsonl",
    "parquet",
    "run",
    "supersteps",
    "text",
    "wordcount",
]

# Names load on first use, since every worker imports this package and needs few of them.
_HOMES = {
    "context": ("counter", "input_path"),
    "engine.settings": ("Settings",),
    "errors": ("Error",),
    "inputs.sources": ("Source", "csv", "files", "items", "jsonl", "parquet", "text"),
    "jobs.count": ("count",),
    "jobs.result": ("Result",),
    "jobs.run": ("run",),
    "jobs.supersteps": ("Vertex", "supersteps"),
    "jobs.wordcount": ("wordcount",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
