"""Tells an earlier output, which `overwrite` may replace, from anything else in a folder."""

import re
from collections.abc import Iterable
from functools import cache

from mapreduce.errors import Error, UsageError
from mapreduce.outputs.spec import spec_of

SUCCESS = "_SUCCESS"
PARTITION = r"[^/=]+=[^/]*"


def check_replaceable(folder: str, files: Iterable[str], overwrite: bool) -> list[str]:
    """Return `files`, the relative names of what `folder` holds, if a job may replace them."""
    earlier = []
    for name in files:
        if not _is_output(name):
            raise Error(
                f"the output folder {folder} is not empty: it holds {name}, which is no part of "
                "an output, so even --overwrite leaves it; move that, or name another folder"
            )
        earlier.append(name)
    if earlier and not overwrite:
        raise Error(
            f"the output folder {folder} is not empty; "
            "replace it with --overwrite (overwrite=True), or name another"
        )
    return earlier


def _is_output(name: str) -> bool:
    part = re.fullmatch(rf"(?:{PARTITION}/)*part-\d{{5,}}((?:\.\w+)*)", name)
    return _are_written(part[1]) if part else name == SUCCESS


@cache
def _are_written(extensions: str) -> bool:
    try:
        spec = spec_of(f"part{extensions}", {})
    except UsageError:
        return False
    return spec is not None and spec.extensions == extensions
