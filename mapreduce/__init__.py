"""A multiprocess MapReduce engine: exact results, in bounded memory, on all cores.

import mapreduce as mr

mr.wordcount("books/*.txt", top=10)
mr.run("access.log", mapper, reducer)
"""

# Lazily, since every worker imports this package and needs few of its names.
lazy from mapreduce.callbacks.task_state import counter, input_path, random
lazy from mapreduce.engine.settings import Settings
lazy from mapreduce.engine.stats import Stats
lazy from mapreduce.errors import Error, UsageError, UserCodeError
lazy from mapreduce.inputs.sources import Source, csv, files, items, jsonl, parquet, text
lazy from mapreduce.jobs.combiners.builtin import largest, mean
lazy from mapreduce.jobs.combiners.checks import unchecked
lazy from mapreduce.jobs.count import count
lazy from mapreduce.jobs.result import Result
lazy from mapreduce.jobs.run import run
lazy from mapreduce.jobs.supersteps import Vertex, supersteps
lazy from mapreduce.jobs.wordcount.function import wordcount

__version__ = "0.2.0"
__all__ = [
    "Error",
    "Result",
    "Settings",
    "Source",
    "Stats",
    "UsageError",
    "UserCodeError",
    "Vertex",
    "count",
    "counter",
    "csv",
    "files",
    "input_path",
    "items",
    "jsonl",
    "largest",
    "mean",
    "parquet",
    "random",
    "run",
    "supersteps",
    "text",
    "unchecked",
    "wordcount",
]
