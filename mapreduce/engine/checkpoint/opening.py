"""Checks a checkpoint's place before work starts, and makes its folder."""

import os
import stat

from mapreduce.engine.checkpoint.entries import key_of
from mapreduce.engine.settings import Options
from mapreduce.engine.setup import Input
from mapreduce.errors import UsageError
from mapreduce.storage.local import attempting
from mapreduce.storage.scratch import default_place
from mapreduce.storage.store import is_hidden, is_url, new_name, shown
lazy from mapreduce.storage import uploads


def with_checkpoint(options: Options, job_input: Input) -> Options:
    """Return the options with the checkpoint's full name, and a scratch place that suits it."""
    assert options.checkpoint is not None
    place = _full_name(options.checkpoint)
    _refuse_overlap(place, job_input, options.output)
    if is_url(place):
        uploads.check_writable(f"{place}/{new_name()}")
    else:
        _make_private(place)
    # A cluster's workers share only this place. On its file system, a link saves a copy.
    is_better = options.cluster is not None or (
        not is_url(place) and os.stat(place).st_dev != os.stat(default_place()).st_dev
    )
    scratch = options.scratch or (place if is_better else None)
    encoding = options.writing and options.writing._replace(name="", overwrite=False)
    output_key = key_of(encoding) if encoding else ""
    return options._replace(checkpoint=place, scratch=scratch, output_key=output_key)


def _full_name(name: str) -> str:
    name = name.removeprefix("file://")
    return name.rstrip("/") if is_url(name) else os.path.realpath(os.path.expanduser(name))


def _refuse_overlap(place: str, job_input: Input, output: str | None) -> None:
    """Its files must not be taken for the next run's input, nor be replaced with the output."""
    for folder in (_full_name(one) for plan in job_input.plans for one in plan.patterns):
        below = _below(folder, place)
        if below is not None and not any(map(is_hidden, below.split("/"))):
            raise UsageError(
                f"the checkpoint {shown(place)} is in the input {shown(folder)}; "
                "name another place, or start its name with a dot"
            )
    if output and output != "-" and _below(_full_name(output), place) is not None:
        raise UsageError(f"the checkpoint {shown(place)} is in the output; name another place")
    for file in job_input.files():
        if "/job-" in file.path and _below(place, _full_name(file.path)) is not None:
            raise UsageError(f"the input {file.name} is in the checkpoint; name another place")


def _below(folder: str, path: str) -> str | None:
    """Return the rest of `path`, if it is `folder` or lies in it."""
    return path.removeprefix(folder) if f"{path}/".startswith(f"{folder.rstrip('/')}/") else None


def _make_private(place: str) -> None:
    with attempting("keep a checkpoint in", place):
        os.makedirs(place, 0o700, exist_ok=True)
        status = os.stat(place)
        is_own = status.st_uid == os.geteuid()
        if is_own and not os.listdir(place):
            os.chmod(place, 0o700)
        elif not is_own or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise UsageError(
                f"others can write in the checkpoint {place}, and reading it can run code; "
                "name a new folder, or one of your own with the mode 700"
            )
