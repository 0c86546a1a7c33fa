"""A job from start to finish."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from typing import Any, NamedTuple
lazy import json

from mapreduce.engine.driver import Driver
from mapreduce.engine.interrupts import guarded
from mapreduce.engine.job import Forms, Job
from mapreduce.engine.ledger import Ledger
from mapreduce.engine.session import Session
from mapreduce.engine.settings import Options
from mapreduce.errors import Error, UsageError, warn
from mapreduce.inputs.plans import Plan
from mapreduce.inputs.reading import Skips
from mapreduce.inputs.sources import Source
from mapreduce.outputs import open_target
from mapreduce.outputs.targets import Target
from mapreduce.shuffle.pieces import Piece
from mapreduce.storage import claims
from mapreduce.storage.local import reserve_standard_streams
from mapreduce.storage.scratch import Scratch
from mapreduce.storage.store import is_url, shown
from mapreduce.workers.shipping.tokens import definition_of
lazy from mapreduce.engine import report
lazy from mapreduce.workers import fork_server


class Outcome(NamedTuple):
    """A finished job's records, which last as long as `scratch`."""

    pieces: list[Piece]
    forms: Forms
    definitions: list[object]  # the classes and functions that the records refer to
    scratch: Scratch
    stats: dict[str, Any]


def execute(job: Job, sources: Sequence[Source[Any]], options: Options) -> Outcome:
    """Run a job. It ends with its whole output in place, or with an error and nothing changed."""
    reserve_standard_streams()
    with guarded(options.is_last_act) as interrupts, ExitStack() as undo:
        undo.push(_stop_workers_on_failure)
        try:
            ledger = Ledger(keeps_entries=options.report is not None)
            plans = [source._plan(takes_text=job.cuts is not None) for source in sources]
            target, stats_file, report_file = targets = _open_targets(job, plans, options, undo)
            session = Session(job, sources, plans, target, options, ledger, undo)
            for claim in filter(None, (opened.claim for opened in targets if opened)):
                claims.link(session.scratch.path, claim)

            driver = Driver(session)
            outputs = job.drive(driver)
            if options.output == "-":  # the records, or a pipe's reader, may share its terminal
                session.progress.close()
            session.progress.begin("write", None)
            written = 0
            if target:  # the runs make room for the output
                session.keep_only({piece.path for piece in chain(*chain(*outputs))})
                written = driver.write(outputs, target)
            session.executor.finish()
        finally:
            interrupts.hold()
        interrupts.check()
        if target:
            target.publish()

        # The job has succeeded. Whatever goes wrong from here on is only a warning.
        session.progress.close()
        pieces = [piece for output in outputs for piece in output[0]]
        for number, plan in enumerate(plans):
            ledger.skips.setdefault(number, Skips()).merge(plan.skips())
        stats = ledger.stats(session.budget, sum(piece.records for piece in pieces), written)
        definitions = list(map(definition_of, session.tokens.used))
        outcome = Outcome(pieces, job.forms, definitions, session.scratch, stats)
        for skips in ledger.skips.values():
            skips.announce()
        _describe(stats_file, lambda: _as_json(stats))
        _describe(report_file, lambda: _as_report(job, stats, ledger))
        undo.close()
        session.keep_only({piece.path for piece in pieces if options.keeps_records})
        if interrupts.received or not options.keeps_records:  # nobody will get a `Result`
            session.scratch.close()
        return outcome


def _stop_workers_on_failure(failure: type[BaseException] | None, *_: object) -> None:
    """Only a job that succeeds leaves the fork server running."""
    if failure:
        fork_server.release()


def _open_targets(
    job: Job, plans: list[Plan], options: Options, undo: ExitStack
) -> list[Target | None]:
    names = (options.output, options.stats, options.report)
    _refuse_overwriting(list(filter(None, names)), plans, job.also_reads)
    if options.report:
        report.check()
    return [undo.enter_context(closing(open_target(name))) if name else None for name in names]


def _refuse_overwriting(outputs: list[str], plans: list[Plan], also_read: Iterable[str]) -> None:
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise UsageError("the output, the stats and the report need different names")
    for name in filter(is_url, outputs):
        if any(file.path == name for plan in plans for file in plan.files()):
            raise UsageError(f"the output {shown(name)} is also an input; name another")
    for name in outputs:
        status = _stat(os.path.expanduser(name), standard=1)
        if status is None or not stat.S_ISREG(status.st_mode):  # a terminal may well be both
            continue
        files = chain.from_iterable(plan.files() for plan in plans)
        read = [*also_read, *(file.path for file in files if file.identity == status.st_ino)]
        others = filter(None, (_stat(path, standard=0) for path in read))
        if any(os.path.samestat(status, other) for other in others):
            raise UsageError(f"the output {name} is also an input; name another")


def _stat(name: str, standard: int) -> os.stat_result | None:
    with suppress(OSError):
        return os.stat(standard if name == "-" else name)
    return None


def _describe(file: Target | None, render: Callable[[], str]) -> None:
    if file:
        try:
            file.write_chunks([render().encode()])
            file.publish()
        except Exception as error:
            cause = error if isinstance(error, Error) else f"cannot write {file.name}: {error!r}"
            warn(f"{cause}; the job's output is whole")


def _as_json(stats: dict[str, Any]) -> str:
    return json.dumps(stats, indent=2) + "\n"


def _as_report(job: Job, stats: dict[str, Any], ledger: Ledger) -> str:
    return report.render(job, stats, ledger)
