"""Loads the functions of `mr run JOB.py`."""

import gc
import os
import sys
from contextlib import redirect_stdout
from functools import reduce
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from mapreduce.arguments import check_functions
from mapreduce.callbacks.user_errors import raise_at
from mapreduce.cli.launch import source_of
from mapreduce.errors import Error, UsageError
from mapreduce.inputs.sources import Source, items

_MISNAMED = {"map": "mapper", "reduce": "reducer", "combine": "combiner"}


def load(path: str) -> dict[str, Any]:
    """Run the file as a module, with its folder importable, and return its names."""
    if not os.path.isfile(path):
        raise Error(f"cannot read the job {path}: no such file")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    gc.enable()
    module = sys.modules["__job__"] = ModuleType("__job__")
    module.__file__, names = path, vars(module)
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the job's output
            loader = SourceFileLoader("__job__", path)
            exec(loader.source_to_code(loader.get_data(path), path), names)
    except BaseException as error:
        raise_at(error, path)
    for wrong, right in _MISNAMED.items():
        # `from functools import reduce` is no slip.
        if right not in names and callable(step := names.get(wrong)) and step is not reduce:
            raise UsageError(f"{path} defines {wrong}; name it {right}")
    if not any(names.get(name) for name in _MISNAMED.values()):
        raise UsageError(f"{path} defines no mapper, reducer or combiner")
    return names


def source_for(reader: Any, inputs: tuple[str, ...], reading: dict[str, Any]) -> Source[Any]:
    """Read with the job's own `reader`, unless the command line names a format."""
    if reader is None or "input_format" in reading:
        return source_of(inputs, reading)
    check_functions(reader=reader)
    try:
        source = reader(list(inputs), **reading)
    except Exception as error:
        raise_at(error, "reader")
    return source if isinstance(source, Source) else items(source)
