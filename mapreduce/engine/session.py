"""What a running job holds: its plans, budget, scratch folder and workers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any

from mapreduce import budget, machine
from mapreduce.engine.job import Job
from mapreduce.engine.ledger import Ledger
from mapreduce.engine.progress import Progress
from mapreduce.engine.settings import Options
from mapreduce.engine.task import Work
from mapreduce.errors import require
from mapreduce.inputs.plans import ItemsPlan, Plan, Planning
from mapreduce.inputs.sources import Source
from mapreduce.outputs.targets import Target
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.sizes import MIB
from mapreduce.storage.local import attempting
from mapreduce.storage.scratch import Scratch
from mapreduce.storage.store import InputFile, is_url
from mapreduce.workers.executor import Executor, InProcess
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.workers import fork_server, preflight
lazy from mapreduce.workers.cluster import Cluster, OnCluster
lazy from mapreduce.workers.pool import Pool
lazy from mapreduce.workers.shipping.job import JobSerializer

_SLOW_TO_FREE = 64 * MIB
_REMOTE_LIBRARIES = 96 * MIB  # a storage client, with what it reads ahead and has yet to upload


class Session:
    """All that can be checked before work starts is checked here. `undo` ends the session."""

    def __init__(
        self,
        job: Job,
        sources: Sequence[Source[Any]],
        plans: list[Plan],
        target: Target | None,
        options: Options,
        ledger: Ledger,
        undo: ExitStack,
    ) -> None:
        self.job, self.plans, self.ledger, self._options = job, plans, ledger, options
        self.tokens = TokenTable(True, chain.from_iterable(s._definitions() for s in sources))
        self._input_cost = sum(plan.cost for plan in plans)
        has_objects = self.tokens.tokens or any(isinstance(plan, ItemsPlan) for plan in plans)
        self._has_user_code = bool(job.has_user_code or options.setup or has_objects)
        self.scratch = Scratch(options.scratch)
        undo.push(lambda failure, *_: self.scratch.close() if failure else None)
        self._reads_urls = any(is_url(file.path) for file in self._files())
        is_local = options.cluster is None or options.workers == 0
        self.executor = self._start_workers() if is_local else self._join_cluster(target, undo)
        undo.callback(self.executor.close)
        self.progress = Progress(options.progress)
        undo.callback(self.progress.close)
        for plan in plans:
            plan.start(self._planning())

    @property
    def reads_nearby(self) -> bool:
        """Say whether a task can cheaply take its input in small handfuls, from here and there."""
        return self.executor.is_local and not self._reads_urls

    def is_large(self) -> bool:
        """Say whether scratch is likely to reach a disk or a network, where LZ4 pays."""
        size = max(self._input_cost, self.ledger.input_bytes)
        return size > self.budget.uncompressed or not self.executor.is_local

    def keep_only(self, paths: Collection[str]) -> None:
        """Free all other scratch files. Large ones take long enough to be worth every core."""
        is_slow = self.ledger.input_bytes > _SLOW_TO_FREE
        self.scratch.keep_only(paths, min(self.budget.workers, machine.cpus()) if is_slow else 1)

    def _start_workers(self) -> Executor:
        options = self._options
        self.budget = budget.divide(options.memory, options.workers, self._libraries(copies=2))
        if options.workers == 0 or self._is_small():
            self.budget, self.worker_count = self.budget._replace(workers=1), 0
            return InProcess(self._work(), self.tokens)
        self.worker_count = self.budget.workers
        if not is_url(self.scratch.path):
            self.budget = self.budget._replace(lock=f"{self.scratch.path}/swelling.lock")
        if self._has_user_code:
            with attempting("start", "a worker"):
                fork_server.current()  # it starts while the job is being pickled
        serializer = JobSerializer(self._work(), self.tokens, self._has_user_code)
        return Pool(serializer, self.budget.workers, prints_to_stderr=options.output == "-")

    def _join_cluster(self, target: Target | None, undo: ExitStack) -> Executor:
        require("distributed", "cluster")
        options = self._options
        cluster = Cluster(options.cluster, undo)
        self.worker_count = options.workers or cluster.threads
        one_task = budget.divide(cluster.task_memory(options.memory), 1, self._libraries(copies=1))
        self.budget = one_task._replace(workers=self.worker_count)
        serializer = JobSerializer(self._work(), self.tokens, self._has_user_code)
        parts = None
        if target is not None and target.has_parts:
            parts = target.claim.path if target.claim else options.output
        token = preflight.write_token(self.scratch.path)
        places = preflight.Places(preflight.sample(self._files()), token, parts)
        return OnCluster(cluster, serializer, places, options.workers)

    def _libraries(self, copies: int) -> int:
        """Return the memory of what each worker loads. Two copies pay for the driver's too."""
        writes_urls = is_url(self.scratch.path) or is_url(self._options.output or "")
        remote = copies * _REMOTE_LIBRARIES if self._reads_urls or writes_urls else 0
        return remote + max(plan.libraries for plan in self.plans)

    def _files(self) -> Iterator[InputFile]:
        return chain.from_iterable(plan.files() for plan in self.plans)

    def _is_small(self) -> bool:
        """Say whether the job would be over before a worker had started."""
        is_known = all(plan.size is not None for plan in self.plans)
        is_light = self.job.is_light and not self._has_user_code
        return is_light and is_known and self._input_cost <= self.budget.in_process

    def _work(self) -> Work:
        options, forms = self._options, self.job.forms
        kept = [forms.kept] if options.keeps_records else []
        written = [getattr(forms, options.format)] if options.output else []
        distinct = tuple(dict.fromkeys(kept + written))
        weighs_keys = options.report is not None
        return Work(
            self.job,
            self.budget,
            self.scratch.path,
            distinct,
            options.setup,
            weighs_keys,
            options.seed,
        )

    def _planning(self) -> Planning:
        folder, sizes = self.scratch.path, self.budget
        return Planning(
            sizes,
            self.job.cuts,
            self.tokens.codec(),
            lambda: BlockFile(folder, compress=False),
            largest_spool=sizes.task // 8 if self.job.needs_order else sizes.piece,
            may_spool_files=self.executor.is_local,
            one_file_a_task=self.job.one_file_a_task,
        )
