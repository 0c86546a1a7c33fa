"""What comes before the first task: planning the input, and starting the workers.

`execute` calls `plan_input`, `start_workers` and `start_plans`, once each and in that order.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any, NamedTuple

from mapreduce.engine.job import InputFacts, Job
from mapreduce.engine.settings import Options
from mapreduce.engine.tasks.context import TaskSettings
from mapreduce.engine.tasks.runner import TaskRunner
from mapreduce.errors import require
from mapreduce.inputs.plans import InputNeeds, ItemsPlan, Plan, Planning
from mapreduce.inputs.sources import Source
from mapreduce.outputs.formats.base import OutputFormat
from mapreduce.outputs.partitions.fields import partitioning_of
from mapreduce.outputs.targets import Target
from mapreduce.resources import budget
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import MIB
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.storage.local import attempting
from mapreduce.storage.store import InputFile, is_url
from mapreduce.workers.executor import Executor, InProcess
from mapreduce.workers.shipping.codec import codec_for
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.engine import environment
lazy from mapreduce.workers.dask import preflight
lazy from mapreduce.workers.dask.cluster import Cluster, OnCluster
lazy from mapreduce.workers.local import fork_server
lazy from mapreduce.workers.local.pool import Pool
lazy from mapreduce.workers.shipping.job import JobSerializer

_REREAD_LEAST = 8  # times a small input
_REMOTE_LIBRARIES = 96 * MIB  # a storage client, with what it reads ahead and has yet to upload


class Input(NamedTuple):
    """All of a job's input: a plan for each source."""

    plans: list[Plan]
    needs: InputNeeds
    definitions: list[object]  # the user's classes that stored records refer to
    has_urls: bool

    @property
    def size(self) -> int | None:
        sizes = [plan.size for plan in self.plans]
        return None if None in sizes else sum(filter(None, sizes))

    @property
    def cost(self) -> int:
        return sum(plan.cost for plan in self.plans)

    def facts(self, budget: Budget) -> InputFacts:
        is_small = self.size is not None and self.cost <= budget.in_process
        is_large = self.cost > _REREAD_LEAST * budget.in_process
        is_rereadable = is_large and all(plan.is_plain_text for plan in self.plans)
        return InputFacts(is_small, self.size or 0, is_rereadable)

    def files(self) -> Iterator[InputFile]:
        return chain.from_iterable(plan.files() for plan in self.plans)


class Workers(NamedTuple):
    """A job's workers, and what the driver shares with them."""

    executor: Executor
    processes: int  # besides the driver
    budget: Budget
    tokens: TokenTable
    files: Collection[str] = ()  # in scratch, which a worker that joins later will look for


def plan_input(sources: Sequence[Source[Any]], needs: InputNeeds) -> Input:
    """Find the files, and refuse any that cannot be read."""
    plans = [source._plan(takes_text=needs.cuts is not None) for source in sources]
    definitions = [one for source in sources for one in source._definitions()]
    has_urls = any(is_url(file.path) for plan in plans for file in plan.files())
    return Input(plans, needs, definitions, has_urls)


def start_workers(
    job: Job,
    job_input: Input,
    output: OutputFormat | None,
    target: Target | None,
    scratch: str,
    options: Options,
    undo: ExitStack,
) -> Workers:
    """Divide the budget, and choose where tasks run. `undo` lets go of a cluster."""
    tokens = TokenTable(True, job_input.definitions)
    has_objects = tokens.tokens or any(isinstance(plan, ItemsPlan) for plan in job_input.plans)
    has_user_code = bool(job.has_user_code or options.setup or has_objects)
    uses_urls = job_input.has_urls or any(
        is_url(place or "") for place in (scratch, options.output, options.checkpoint)
    )
    client = _REMOTE_LIBRARIES if uses_urls else 0
    libraries = client + max(one.libraries for one in (*job_input.plans, output) if one)
    spec = options.writing
    partitioning = partitioning_of(spec, job.formats) if spec and spec.partition_by else None

    def runner(shares: Budget) -> TaskRunner:
        # A checkpoint keeps the records too, and the rejects, in case the next run asks for them.
        kept = job.formats.kept if options.keep or options.checkpoint else None
        cuts, has_report = job.input_needs.cuts, options.report is not None
        settings = TaskSettings(
            shares, scratch, cuts, kept, output, options.seed, has_report, partitioning
        )
        may_skip = options.skip_errors or any(plan.skip_bad for plan in job_input.plans)
        settings = settings._replace(
            skip_errors=options.skip_errors,
            keeps_rejects=bool(options.rejects or (options.checkpoint and may_skip)),
            output_key=options.output_key,
        )
        watch = environment.Watch() if options.checkpoint and has_user_code else None
        return TaskRunner(job, settings, options.setup, watch)

    if options.cluster is not None and options.workers != 0:
        require("distributed", "cluster")
        cluster = Cluster(options.cluster, undo)
        shares = budget.divide(cluster.task_memory(options.memory), 1, libraries)
        shares = shares._replace(workers=options.workers or cluster.threads)
        serializer = JobSerializer(runner(shares), tokens, has_user_code)
        places = _places(job_input, target, scratch, options)
        executor = OnCluster(cluster, serializer, places, options.workers)
        return Workers(executor, shares.workers, shares, tokens, [places.token])

    # A second client for each worker pays for the driver's.
    shares = budget.divide(options.memory, options.workers, libraries + client)
    if options.workers == 0 or (_is_small(job_input, shares) and not has_user_code):
        shares = shares._replace(workers=1)
        return Workers(InProcess(runner(shares), tokens), 0, shares, tokens)
    lock = None if is_url(scratch) else f"{scratch}/swelling.lock"
    shares = shares._replace(lock=lock)
    if has_user_code:
        with attempting("start", "a worker"):
            fork_server.current()  # it starts while the job is being pickled
    serializer = JobSerializer(runner(shares), tokens, has_user_code)
    pool = Pool(serializer, shares.workers, prints_to_stderr=options.output == "-")
    # `setup` may configure a library, and so must come before it.
    has_arrow = any(plan.libraries for plan in job_input.plans)
    if has_arrow and options.setup is None and job_input.cost > shares.workers * shares.piece:
        undo.callback(pool.close)
        pool.preload("pyarrow")
    return Workers(pool, shares.workers, shares, tokens)


def start_plans(job_input: Input, workers: Workers, scratch: str) -> None:
    planning = Planning(
        workers.budget,
        job_input.needs,
        codec_for(workers.tokens),
        lambda: BlockFile(scratch, compress=False),
        may_spool_files=workers.executor.is_local,
    )
    for plan in job_input.plans:
        plan.start(planning)


def _is_small(job_input: Input, shares: Budget) -> bool:
    """Say whether the job would be over before a worker had started."""
    return job_input.needs.is_light and job_input.facts(shares).is_small


def _places(job_input: Input, target: Target | None, scratch: str, options: Options) -> Any:
    parts = None
    if target is not None and target.has_parts:
        parts = target.locked_dir.path if target.locked_dir else options.output
    inputs = preflight.sample(job_input.files())
    return preflight.Places(inputs, preflight.write_token(scratch), parts)
