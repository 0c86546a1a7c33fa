"""The keys under which a job's work is kept, and the name of its folder."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from mapreduce.engine.checkpoint import versions
from mapreduce.engine.checkpoint.entries import key_of
from mapreduce.engine.checkpoint.fingerprint import fingerprint, interpreter_state
from mapreduce.engine.job import Job
from mapreduce.engine.settings import Options
from mapreduce.engine.setup import Input
from mapreduce.errors import UsageError, warn
from mapreduce.storage.store import is_url, new_name, shown
from mapreduce.workers.shipping.tokens import TokenTable, definition_of

# This process's jobs that have one description, in the order in which they first ran.
_namesakes: dict[str, list[str]] = {}


class Keys(NamedTuple):
    maps: list[str]  # for the map tasks of each source
    later: str  # for other tasks, with their step and input
    whole: str | None  # for the job on all its input; None if that has a pipe
    folder: str


def keys_of(job: Job, job_input: Input, options: Options, tokens: TokenTable) -> Keys:
    identities, definitions = _identify(job_input, tokens)
    state = interpreter_state() if job.has_user_code or options.setup else None
    common = versions.software(), state, type(job).__name__, options.seed
    settings = job.settings()
    mapping = {name: settings[name] for name in settings.keys() - job.after_map}
    map_key, later = (
        key_of((common, _fingerprint((sorted(some.items()), options.setup, definitions))))
        for some in (mapping, settings)
    )
    maps = [
        key_of((map_key, number, plan.batch_size, _fingerprint(plan.settings())))
        for number, plan in enumerate(job_input.plans)
    ]
    later = key_of((later, options.report is not None))  # tasks take samples for a report
    whole = None if None in identities else key_of((maps, later, identities))
    return Keys(maps, later, whole, _folder_name(job, job_input, maps, later))


def _identify(job_input: Input, tokens: TokenTable) -> tuple[list[str | None], list[object]]:
    """Return each source's identity, and the definitions that their records refer to."""
    identities = [plan.identity for plan in job_input.plans]
    return identities, [*job_input.definitions, *map(definition_of, sorted(tokens.used))]


def _fingerprint(value: object) -> str:
    try:
        return fingerprint(value)
    except UsageError as error:
        warn(f"the checkpoint cannot vouch for this job: {str(error).splitlines()[0]}")
        return new_name()


def _folder_name(job: Job, job_input: Input, maps: Sequence[str], later: str) -> str:
    """Name a job so that its next run, perhaps with other code and files, replaces this one."""
    script = getattr(sys.modules.get("__job__") or sys.modules["__main__"], "__file__", "")
    script = os.path.abspath(script) if script and job.has_user_code else ""
    places = [_place_of(plan.patterns) for plan in job_input.plans]
    description = key_of((script, job.name, job.description(), places))
    stored = [plan.identity for plan in job_input.plans if not plan.patterns]
    seen = _namesakes.setdefault(description, [])
    if (variant := key_of((maps, later, stored))) not in seen:
        seen.append(variant)
    return f"job-{key_of((description, seen.index(variant)))}"


def _place_of(patterns: Sequence[str]) -> str:
    """Of several paths, such as a shell makes of a glob, only their folder lasts."""
    paths = [shown(one) if is_url(one) else os.path.abspath(one) for one in patterns]
    return os.path.commonpath(paths) if len({one.startswith("/") for one in paths}) == 1 else ""
