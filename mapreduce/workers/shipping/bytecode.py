"""What a function's bytecode refers to outside itself."""

import dis
import re
from functools import lru_cache
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

Path = tuple[str, ...]  # a name, and the attributes that are taken from it in turn
_GLOBAL_READS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_GLOBAL"}


class References(NamedTuple):
    globals: list[Path]
    cells: list[Path]
    imports: list[tuple[str, tuple[str, ...]]]  # a module, perhaps relative, and what is taken
    attributes: set[str]


@lru_cache(maxsize=4096)
def references_in(code: CodeType) -> References:
    """Return the references of `code`, and of the functions and classes that it defines."""
    found = References([], [], [], set(code.co_names))
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in _GLOBAL_READS or step.opname == "LOAD_DEREF":
            following = map(steps.__getitem__, range(index + 1, len(steps)))
            taken = takewhile(lambda one: one.opname in ("LOAD_ATTR", "STORE_ATTR"), following)
            paths = found.cells if step.opname == "LOAD_DEREF" else found.globals
            paths.append((step.argval, *(one.argval for one in taken)))
        elif step.opname == "IMPORT_NAME":
            level, members = steps[index - 2].argval, steps[index - 1].argval
            found.imports.append(("." * level + step.argval, members or ()))
        elif step.opname == "LOAD_CONST" and {"query", "eval"}.intersection(code.co_names):
            names = re.findall(r"@(\w+)", str(step.argval))  # pandas looks these up in its caller
            found.globals.extend((name,) for name in names)
        if isinstance(step.argval, CodeType):
            inner = references_in(step.argval)
            found.globals.extend(inner.globals)
            found.cells.extend(inner.cells)
            found.imports.extend(inner.imports)
            found.attributes.update(inner.attributes)
    return found
