"""A driver that runs only the tasks that a checkpoint lacks."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple
lazy import threading

from mapreduce.engine import environment, sizing
from mapreduce.engine.checkpoint import versions
from mapreduce.engine.checkpoint.entries import Entry, key_of, new_entry
from mapreduce.engine.checkpoint.folder import Catalogue, JobFolder, Stored
from mapreduce.engine.checkpoint.keys import keys_of
from mapreduce.engine.checkpoint.saving import Saving, between, interval, span_of
from mapreduce.engine.driver import Driver, Work
from mapreduce.engine.job import Job, JobOutput
from mapreduce.engine.settings import Options
from mapreduce.engine.stage import Stage, StageResult
from mapreduce.engine.stages.encoding import encoded_for
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Task, TaskResult
from mapreduce.errors import warn
from mapreduce.inputs.spans import Coverage, Span
from mapreduce.resources.sizes import MIB
from mapreduce.storage import store_of
from mapreduce.storage.store import shown
from mapreduce.workers.shipping.modules import own_names

_CHECKED_BY_DRIVER = 64 * MIB  # less is read sooner than workers start
_FINISHED, _UNDER_WAY = "finished", "under way"


class CheckpointDriver(Driver):
    """It reuses map tasks by the input that they cover, and later ones by the files they read.

    Snapshots of a whole job let it skip the stages before: its end, and a stage's `state`.
    """

    def _open(self, job: Job, options: Options) -> None:
        assert options.checkpoint is not None
        place, self._output_key = options.checkpoint, options.output_key
        self._keys = keys = keys_of(job, self._input, options, self._workers.tokens)
        self._later, self._place = keys.later, shown(place)
        self._folder = JobFolder(f"{place}/{keys.folder}")
        self._catalogue = Catalogue(place, self._folder.path)
        self._choose_form(job)
        self._started = self._snapshot_at = time.monotonic()
        self._began, self._copied = time.time_ns(), frozenset(own_names())
        self._variables = environment.stamps() if job.has_user_code or options.setup else {}
        self._has_cluster = options.cluster is not None
        # Tasks are saved only while the checkpoint has the files that they read.
        self._is_saving = True
        self._state: object = None  # that the latest snapshot holds
        self._tasks = 0  # that the job has got through, in this run or earlier ones
        self._mapped: set[str] = set()  # the names of the map tasks' entries and files
        self._needed: set[str] = set()  # those of the latest snapshot
        self._imports: dict[str, versions.Stamp] | None = {}  # None once one is in doubt
        self._syncing: threading.Thread | None = None

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _choose_form(self, job: Job) -> None:
        """Other options or workers may prefer another form, but the saved one costs no map."""
        keys = {form: [key_of((one, form)) for one in self._keys.maps] for form in job.forms}
        budget = self._workers.budget
        facts = self._input.facts(budget)._replace(is_rereadable=False)
        forms = [job.best_form(facts, budget), *job.forms]
        job.form = next(
            (one for one in forms if any(map(self._catalogue.has, keys[one]))), forms[0]
        )
        self._keys = self._keys._replace(maps=keys[job.form])

    def run_job(self, job: Job, options: Options) -> JobOutput:
        self._open(job, options)
        budget = self._workers.budget
        records: JobOutput | None
        records = finished = self._recall(_FINISHED)
        if records is None:
            self._state = state = self._recall(_UNDER_WAY)
            stages = job.stages(budget) if state is None else job.resume(state, budget)
            records = self.run_all(stages)
        self._later = key_of((self._later, self._output_key))
        tasks = self._tasks  # encoding again replaces work, and adds none to reuse
        records = self.run_all(encoded_for(records, self._output_key))
        self._tasks = tasks
        if records is not finished:
            self._remember(_FINISHED, records)
        self._is_saving = self._keys.whole is not None
        return records

    def finish(self) -> None:
        self._await_sync()
        self._folder.keep_only(self._mapped | self._needed)
        if reused := self._metrics.reused.total():
            warn(f"reused {reused:,} task{'s' * (reused > 1)} from the checkpoint {self._place}")

    def _await_sync(self) -> None:
        if self._syncing:
            self._syncing.join()

    def run[S, T](self, stage: Stage[S, T]) -> StageResult[T]:
        if stage.state is not None:
            self._pass(stage.state)
        if not (stage.is_saved and self._is_saving):
            self._tasks += len(stage.inputs or ()) * stage.is_saved
            return super().run(stage)
        self._free_before(stage)
        reuse = self._reuse_ranges if stage.is_divisible else self._reuse_tasks
        reused, work = self._reuse_input() if stage.inputs is None else reuse(stage)
        parts = [*reused, *self._run_tasks(stage, work)]
        parts.sort(key=lambda part: (part.source, part.spans[0].number, part.spans[0].start))
        self._tasks += len(parts)
        for part in parts:
            self._note_imports(part.imports)
        if stage.inputs is None:
            if reused and self._input.size:  # an entry's size leaves out a part of a window
                self._metrics.input_bytes = self._input.size
            self._mapped = {name for part in parts for name in part.saved}
            self._is_saving = self._keys.whole is not None
        return self._gather(parts)

    def _note_imports(self, imports: dict[str, versions.Stamp] | None) -> None:
        is_known = imports is not None and self._imports is not None
        self._imports = {**self._imports, **imports} if is_known else None  # type: ignore[dict-item]

    def _pass(self, state: object) -> None:
        """Take a snapshot of a stage's state, unless there has just been one."""
        if time.monotonic() - self._snapshot_at >= interval(self._elapsed, self._workers.budget):
            self._is_saving = self._remember(_UNDER_WAY, state)
        else:
            self._is_saving = state == self._state
        self._state = None

    def _remember(self, kind: str, value: object) -> bool:
        if self._keys.whole is None or self._imports is None:
            return False
        whole = value, self._metrics.outcome(), self.rejects, self._mapped
        key, scratch = key_of((self._keys.whole, kind)), self._scratch.path
        entry = new_entry(key, whole, scratch, self._workers.tokens.used)
        entry = entry._replace(imports=self._imports, size=self._tasks)
        self._await_sync()
        self._folder.save(entry, scratch, present := self._folder.names())
        self._needed, self._snapshot_at = set(entry.names), time.monotonic()
        needed = self._mapped | self._needed
        self._syncing = self._folder.start_sync(needed, self._elapsed, replaced=present - needed)
        return True

    def _recall(self, kind: str) -> Any:
        for stored in self._find(key_of((self._keys.whole, kind))):
            value, outcome, rejects, mapped = stored.entry.load(self._scratch.path)
            if self._metrics.accepts(outcome) and self._restore([stored]):
                self._metrics.carry_over(outcome, stored.entry.size)
                self._workers.tokens.used.update(stored.entry.tokens)
                self.rejects, self._mapped, self._needed = rejects, mapped, set(stored.entry.names)
                self._tasks, self._imports = stored.entry.size, dict(stored.entry.imports)
                self._syncing = self._folder.start_sync(self._mapped | self._needed, self._elapsed)
                return value
        return None

    def _find(self, key: str) -> list[Stored]:
        """Return the entries whose classes this job has, and whose imports have not changed."""
        tokens = set(self._workers.tokens.tokens.values())
        found = self._catalogue.find(key)
        return [
            one for one in found if tokens >= set(one.entry.tokens) and self._is_current(one.entry)
        ]

    def _is_current(self, entry: Entry) -> bool:
        """The driver cannot look at the files that a cluster's other machines imported."""
        sees_files = not self._has_cluster or entry.host == os.uname().nodename
        return all(
            self._variables.get(name) == was
            if environment.is_variable(name)
            else not sees_files or versions.stamp_of(name) == was
            for name, was in entry.imports.items()
        )

    def _reuse_input(self) -> tuple[list[TaskResult], Work]:
        reused = []
        for source, plan in enumerate(self._input.plans):
            found = self._find(self._keys.maps[source])
            numbers = plan.numbers() if found else {}
            fitting = [
                one._replace(entry=one.entry._replace(spans=spans))
                for one in found
                if (spans := _renumbered(one.entry, numbers, self._input.needs.is_ordered))
            ]
            coverage, chosen = self._choose(fitting)
            plan.resume(coverage, sum(one.entry.size for one in chosen))
            reused += self._results("map", chosen)
        splits = sizing.splits(self._input, self._workers, is_saved=True)
        size = self._input.size and max(self._input.size - self._metrics.input_bytes, 0)
        return reused, self._with_savings(splits, size)

    def _reuse_ranges(self, stage: Stage[Any, Any]) -> tuple[list[TaskResult], Work]:
        ranges: Sequence[Any] = stage.inputs or ()
        key = self._key_of(stage, ranges[0].whole)
        coverage, chosen = self._choose(self._find(key))
        gaps = [between(keys, *gap) for keys in ranges for gap in coverage.gaps(span_of(keys))]
        saving = self._saving(key, is_divisible=True)
        work = Work.of([(number, keys, saving) for number, keys in enumerate(gaps)])
        return self._results(stage.phase, chosen), work

    def _reuse_tasks(self, stage: Stage[Any, Any]) -> tuple[list[TaskResult], Work]:
        items = list(enumerate(stage.inputs or ()))
        keys = [self._key_of(stage, item) for item in items]
        _, chosen = self._choose([one for key in keys for one in self._find(key)])
        done = {one.entry.spans[0].number for one in chosen}
        left = [(n, item, self._saving(keys[n], False)) for n, item in items if n not in done]
        return self._results(stage.phase, chosen), Work.of(left)

    def _key_of(self, stage: Stage[Any, Any], item: object) -> str:
        return key_of((self._later, stage.step.__name__, item), self._scratch.path)

    def _saving(self, key: str, is_divisible: bool) -> Saving:
        return Saving(
            self._folder, key, is_divisible, 0, self._began, self._copied, self._variables
        )

    def _with_savings(
        self, splits: Iterator[tuple[InputSplit, sizing.More]], size: int | None
    ) -> Work:
        # A command may treat its first line as a header, so it is not stopped and begun again.
        is_divisible = not self._input.needs.one_file_a_task
        savings = [self._saving(key, is_divisible) for key in self._keys.maps]
        numbered = enumerate(splits)
        return Work(((n, one, more, savings[one.source]) for n, (one, more) in numbered), size)

    def _task(self, stage: Stage[Any, Any], number: int, item: Any, saving: Any) -> Task:
        saving = saving and saving._replace(elapsed=self._elapsed)
        return super()._task(stage, number, item, saving)

    def _choose(self, found: list[Stored]) -> tuple[Coverage, list[Stored]]:
        """Pick entries that do not overlap and whose files are whole, and restore those."""
        whole: set[str] = set()
        while True:
            coverage = Coverage()
            chosen = [one for one in found if coverage.claim(one.entry.spans)]
            untried = [one for one in chosen if one.entry.name not in whole]
            whole |= self._restore(untried)
            if not (damaged := {one.entry.name for one in untried} - whole):
                if chosen:  # their run may have been killed before it had synced them
                    self._folder.start_sync(
                        (name for one in chosen for name in one.entry.names), self._elapsed
                    )
                return coverage, chosen
            found = [one for one in found if one.entry.name not in damaged]

    def _restore(self, wanted: list[Stored]) -> set[str]:
        """Bring entries' files to scratch, and return the names of those that are whole."""
        scratch = self._scratch.path
        present = set(store_of(scratch).names(scratch)) if wanted else set()
        tasks = [_Restoring(self._folder, one, present & one.entry.files.keys()) for one in wanted]
        if sum(task.size for task in tasks) <= _CHECKED_BY_DRIVER:
            names = [task.run(scratch) for task in tasks]
        else:
            stage = Stage("restore", restore, tasks)
            work = Work.of([(number, task, None) for number, task in enumerate(tasks)])
            names = [part.value for part in self._run_tasks(stage, work)]
        return set(filter(None, names))

    def _results(self, phase: str, chosen: list[Stored]) -> list[TaskResult]:
        results = []
        for _, entry in chosen:
            result: TaskResult = entry.load(self._scratch.path)
            result = result._replace(spans=entry.spans, saved=entry.names)
            self._metrics.note_reused(phase, result, entry.size)
            self._workers.tokens.used.update(entry.tokens)
            results.append(result._replace(imports=dict(entry.imports)))
        return results


class _Restoring(NamedTuple):
    """The input of a task that brings one entry's files to scratch."""

    folder: JobFolder
    stored: Stored
    present: set[str]
    files: Collection[str] = ()

    def __str__(self) -> str:
        return "a task from the checkpoint"

    @property
    def size(self) -> int:
        return sum(self.stored.entry.files.values())

    def run(self, scratch: str) -> str | None:
        is_whole = self.folder.restore(self.stored, scratch, self.present)
        return self.stored.entry.name if is_whole else None


def restore(context: TaskContext, restoring: _Restoring) -> str | None:
    return restoring.run(context.scratch)


def _renumbered(entry: Entry, numbers: dict[str | None, int], is_ordered: bool) -> list[Span]:
    """Return a map task's spans in today's input, or none if it cannot stand for them."""
    if any(span.unit not in numbers for span in entry.spans):
        return []
    spans = [span._replace(number=numbers[span.unit]) for span in entry.spans]
    is_apart = is_ordered and not all(map(Span.follows, spans[1:], spans, strict=False))
    return [] if is_apart or (entry.has_drawn and spans != list(entry.spans)) else spans
