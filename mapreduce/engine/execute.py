"""A job from start to finish."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from typing import Any, NamedTuple
lazy import json

from mapreduce.engine.driver import Driver
from mapreduce.engine.failed_stats import FailedStats
from mapreduce.engine.interrupts import guarded
from mapreduce.engine.job import Job
from mapreduce.engine.metrics import JobMetrics
from mapreduce.engine.progress import open_progress
from mapreduce.engine.settings import Options
from mapreduce.engine.setup import Input, plan_input, start_plans, start_workers
from mapreduce.engine.stages.writing import write_draft
from mapreduce.errors import Error, UsageError, warn
from mapreduce.inputs.sources import Source
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.outputs.formats.registry import format_of
from mapreduce.outputs.opening import open_target
from mapreduce.outputs.partitions.fields import within_folders
from mapreduce.outputs.spec import OutputSpec
from mapreduce.outputs.targets import Target
from mapreduce.shuffle.pieces import Piece, files_of
from mapreduce.storage import locked_dirs
from mapreduce.storage.local import reserve_standard_streams
from mapreduce.storage.scratch import Scratch
from mapreduce.storage.store import MEMBER_PATH, is_url, shown
from mapreduce.workers.shipping.tokens import definition_of
lazy from mapreduce.engine.checkpoint.driver import CheckpointDriver
lazy from mapreduce.engine.checkpoint.opening import with_checkpoint
lazy from mapreduce.inputs.rejects import file_chunks
lazy from mapreduce.workers.local import fork_server

type RenderReport = Callable[[Job, dict[str, Any], JobMetrics], str]


class Outcome(NamedTuple):
    """A finished job's records, which last as long as `scratch`."""

    pieces: list[Piece]
    formats: RecordFormats
    definitions: list[object]  # the classes and functions that the records refer to
    scratch: Scratch
    stats: dict[str, Any]
    is_checkpointed: bool


def execute(
    job: Job,
    sources: Sequence[Source[Any]],
    options: Options,
    render_report: RenderReport | None = None,
) -> Outcome:
    """Run a job. It ends with its whole output in place, or with an error and nothing changed."""
    if options.skip_errors and not job.has_mapper():
        raise UsageError(
            "--skip-errors is for the errors of a Python mapper, and this job has none; "
            "--skip-bad lets malformed records pass"
        )
    reserve_standard_streams()
    with guarded(options.is_last_act) as interrupts, ExitStack() as undo:
        undo.push(_stop_workers_on_failure)
        try:
            metrics = JobMetrics(keeps_entries=render_report is not None)
            failed_stats = FailedStats(options.stats, metrics, interrupts)
            undo.push(failed_stats.write_early)
            job_input = plan_input(sources, job.input_needs)
            metrics.skip_bad = [plan.skip_bad for plan in job_input.plans]
            metrics.skip_errors = options.skip_errors
            if options.checkpoint:
                options = with_checkpoint(options, job_input)
            output = options.writing and format_of(*within_folders(options.writing, job.formats))
            targets = _open_targets(job, job_input, options, undo)
            target, stats_file, report_file, rejects_file = targets
            failed_stats.use(stats_file, undo)
            scratch = _open_scratch(options, targets, undo)
            workers = start_workers(job, job_input, output, target, scratch.path, options, undo)
            undo.callback(workers.executor.close)
            metrics.budget = workers.budget
            start_plans(job_input, workers, scratch.path)
            undo.callback((progress := open_progress(options.progress)).close)

            kind = CheckpointDriver if options.checkpoint else Driver
            driver = kind(job_input, workers, scratch, metrics, progress)
            records = driver.run_job(job, options)
            if options.output == "-":  # the records, or a pipe's reader, may share its terminal
                progress.leave_terminal()
            if target:
                progress.begin("write", None)
            if rejects_file:
                rejects_file.write_chunks(file_chunks(driver.rejects, rejects_file.name))
                driver.rejects.clear()
            written = (
                write_draft(driver, workers, records, output, target) if output and target else 0
            )
            workers.executor.finish()
        finally:
            interrupts.hold()
        interrupts.check()
        if target:
            target.publish()

        # The job has succeeded. Whatever goes wrong from here on is only a warning.
        progress.close()
        _describe(rejects_file)
        driver.finish()
        pieces = [piece for one in records.outputs for piece in one.kept]
        metrics.announce_skips([plan.skips() for plan in job_input.plans])
        stats = metrics.stats(sum(one.records for one in records.outputs), written)
        stats |= records.stats
        _describe(stats_file, lambda: json.dumps(stats, indent=2) + "\n")
        if render_report:
            _describe(report_file, lambda: render_report(job, stats, metrics))
        progress.summarize(stats)
        undo.close()
        driver.keep_only(files_of(pieces))
        if interrupts.received or not options.keep:  # nobody will get a `Result`
            scratch.close()
        definitions = list(map(definition_of, workers.tokens.used))
        return Outcome(pieces, job.formats, definitions, scratch, stats, bool(options.checkpoint))


def _open_scratch(options: Options, targets: list[Target | None], undo: ExitStack) -> Scratch:
    scratch = Scratch(options.scratch)
    undo.push(lambda failure, *_: scratch.close() if failure else None)
    for draft in filter(None, (target.locked_dir for target in targets if target)):
        locked_dirs.link(scratch.path, draft)
    return scratch


def _stop_workers_on_failure(failure: type[BaseException] | None, *_: object) -> None:
    """Only a job that succeeds leaves the fork server running."""
    if failure:
        fork_server.release()


def _open_targets(
    job: Job, job_input: Input, options: Options, undo: ExitStack
) -> list[Target | None]:
    names = (options.output, options.stats, options.report, options.rejects)
    _refuse_overwriting(list(filter(None, names)), job_input, job.also_reads)
    if options.writing and options.writing.overwrite:
        read = chain(job.also_reads, (file.path for file in job_input.files()))
        _refuse_inputs_in(options.writing.name, read)
    specs = [options.writing, *(OutputSpec(name) if name else None for name in names[1:])]
    return [undo.enter_context(closing(open_target(spec))) if spec else None for spec in specs]


def _refuse_overwriting(outputs: list[str], job_input: Input, also_read: Iterable[str]) -> None:
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise UsageError("the output, the stats, the report and the rejects need different names")
    for name in filter(is_url, outputs):
        if any(file.path == name for file in job_input.files()):
            raise UsageError(f"the output {shown(name)} is also an input; name another")
    for name in outputs:
        status = _stat(os.path.expanduser(name), standard=1)
        if status is None or not stat.S_ISREG(status.st_mode):  # a terminal may well be both
            continue
        files = job_input.files()
        read = [*also_read, *(file.path for file in files if file.identity == status.st_ino)]
        others = filter(None, (_stat(path, standard=0) for path in read))
        if any(os.path.samestat(status, other) for other in others):
            raise UsageError(f"the output {name} is also an input; name another")


def _refuse_inputs_in(folder: str, inputs: Iterable[str]) -> None:
    inside = _resolved(folder).rstrip("/") + "/"
    if not is_url(inside) and not os.path.isdir(inside):
        return
    for path in inputs:
        if path != MEMBER_PATH and _resolved(path).startswith(inside):
            raise UsageError(
                f"the input {shown(path)} is in the output folder {shown(folder)}, "
                "which would be replaced; name another"
            )


def _resolved(name: str) -> str:
    name = "/dev/stdin" if name == "-" else name.removeprefix("file://")
    return shown(name) if is_url(name) else os.path.realpath(os.path.expanduser(name))


def _stat(name: str, standard: int) -> os.stat_result | None:
    with suppress(OSError):
        return os.stat(standard if name == "-" else name)
    return None


def _describe(file: Target | None, render: Callable[[], str] | None = None) -> None:
    """Commit a file that goes with the output. Without `render`, its draft is written."""
    if file:
        try:
            if render:
                file.write_chunks([render().encode()])
            file.publish()
        except Exception as error:
            cause = error if isinstance(error, Error) else f"cannot write {file.name}: {error!r}"
            warn(f"{cause}; the job's output is whole")
