"""`mr.supersteps`: rounds of computing on a graph's vertices, with messages between rounds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Unpack

from mapreduce.arguments import check_functions, check_integer, check_plain_functions
from mapreduce.callbacks import task_state
from mapreduce.callbacks.user_errors import raise_at
from mapreduce.engine.job import JobOutput
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.errors import RecordError, UsageError, shorten
from mapreduce.inputs.sources import Source
from mapreduce.jobs.emitting import Emitting
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.run import check_combiner
from mapreduce.jobs.shuffling import ShuffleJob, consolidate, merge_uncombined, shuffle
from mapreduce.kernels.calls.groups import Groups, reduce_groups
from mapreduce.kernels.calls.mapping import map_pairs
from mapreduce.kernels.calls.vertices import Finder, Superstep, load_vertices
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange, all_keys, choose_ranges
from mapreduce.shuffle.runs import Run, RunWriter
from mapreduce.shuffle.seeking import Seeker

Totals = Mapping[str, float]
_NO_DEFAULT = sentinel("NO_DEFAULT")
_QUIET = 16  # a shard is quiet if its sleepers outweigh its states and mail so many times
_QUIET_SPAN, _BUSY_SPAN = 2, 32  # blocks that are read at a time


class Vertex(Protocol):
    """What `compute` is given. It is good only during that call."""

    value: Any

    @property
    def key(self) -> Any: ...
    @property
    def edges(self) -> Any: ...
    @property
    def superstep(self) -> int: ...
    @property
    def totals(self) -> Totals:
        """The last superstep's counters, 0 where absent."""

    def send(self, key: object, message: object) -> None: ...
    def send_all(self, message: object) -> None:
        """Send `message` along every edge."""

    def halt(self) -> None:
        """Sleep until a message comes."""


def supersteps(
    graph: Source[Any],
    compute: Callable[[Vertex, Any], object],
    *,
    combiner: Callable[[Any], Any] | None = None,
    max_steps: int | None = None,
    until: Callable[[Totals], object] | None = None,
    default: object = _NO_DEFAULT,
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Call `compute(vertex, messages)` in rounds on a graph of `(key, value, edges)` records.

    Return `(key, value)` in key order, once all vertices have halted with no mail, after
    `max_steps` supersteps, or when `until(totals)` is true.
    """
    if not isinstance(graph, Source):
        raise UsageError(
            "graph must be a source of records: mr.items(...), mr.jsonl(...), a Result"
        )
    if not callable(compute):
        raise UsageError(f"compute must be a function, not {shorten(compute)}")
    check_functions(compute=compute)
    check_plain_functions(until=until)
    check_combiner(combiner)
    check_integer("max_steps", 0 if max_steps is None else max_steps, 0)
    job = Supersteps(
        compute, combiner, () if default is _NO_DEFAULT else (default,), max_steps, until
    )
    return run_job(job, [graph], resolve(settings, output))


class Shard(NamedTuple):
    """The vertices of one key range. Edges are written once, and `states` in every round.

    A busy round moves the halted vertices to `sleepers`. A quiet one only looks up those that have
    mail, and adds them to `states`, which takes precedence.
    """

    mail: KeyRange
    states: list[Run]  # the newer first
    sleepers: list[Run]
    edges: list[Run]
    superstep: int
    totals: Totals

    def __str__(self) -> str:
        return f"a range of vertices in superstep {self.superstep}"

    @property
    def vertices(self) -> KeyRange:
        return all_keys(self.states + self.sleepers)._replace(
            low=self.mail.low, high=self.mail.high
        )

    @property
    def is_quiet(self) -> bool:
        return _QUIET * (all_keys(self.states).size + self.mail.size) < all_keys(self.sleepers).size

    @property
    def size(self) -> int:
        return self.vertices.size + self.mail.size

    @property
    def files(self) -> set[str]:
        return {run.path for run in self.states + self.sleepers + self.edges} | self.mail.files


class _Round(NamedTuple):
    states: list[Run]
    sleepers: list[Run]
    mail: list[Run]
    computed: int
    awake: int


class _Barrier(NamedTuple):
    """The graph between two supersteps."""

    shards: list[Shard]
    steps: int = 0  # that have run
    active: int = 0  # vertices that computed in the last one
    is_halted: bool = False


class Supersteps(ShuffleJob):
    name = "supersteps"

    def __init__(
        self,
        compute: Callable[[Vertex, Any], object],
        combiner: Callable[[Any], Any] | None,
        default: tuple[object, ...],
        max_steps: int | None,
        until: Callable[[Totals], object] | None,
    ) -> None:
        self.compute, self.combiner, self.default = compute, combiner, default
        self.max_steps, self.until = max_steps, until

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"until": None}  # only the driver calls it

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        barrier = _Barrier((yield from self._load_graph(budget)))
        while not (reason := self._reason_to_stop(barrier)):
            barrier = yield from self._run_superstep(barrier, budget)
        outputs = yield from Stage("reduce", self.list_values, barrier.shards).values()
        return JobOutput(outputs, {"supersteps": barrier.steps, "stopped_by": reason})

    def _load_graph(self, budget: Budget) -> Stages[list[Shard]]:
        runs = yield from joined(Stage("map", self.map))
        # Few ranges, since each task's messages are combined apart from the others'.
        count = (all_keys(runs).size // (budget.workers * budget.task) + 1) * budget.workers
        ranges = yield from shuffle(runs, budget, merge_uncombined, self.group_of, count)
        return (yield from Stage("load", self.load, ranges).values())

    def _reason_to_stop(self, barrier: _Barrier) -> str | None:
        if barrier.is_halted:
            return "halted"
        try:
            # Superstep 0 has had no mail, so its totals say nothing about convergence.
            with task_state.aside():
                if barrier.steps > 1 and self.until and self.until(barrier.shards[0].totals):
                    return "until"
        except Exception as error:
            raise_at(error, f"until, after superstep {barrier.steps - 1}")
        return "max_steps" if barrier.steps == self.max_steps else None

    def _run_superstep(self, last: _Barrier, budget: Budget) -> Stages[_Barrier]:
        phase = f"superstep {last.steps}" + (f", {last.active:,} active" if last.steps else "")
        rounds, totals, _ = yield from Stage(phase, self.step, last.shards).run()
        shards = [
            Shard(
                _without_runs(shard.mail),
                done.states,
                done.sleepers,
                shard.edges,
                last.steps + 1,
                totals,
            )
            for shard, done in zip(last.shards, rounds, strict=True)
        ]
        keeps = set[str]().union(*(shard.files for shard in shards))
        sent = [run for done in rounds for run in done.mail]
        mail = all_keys((yield from consolidate(sent, budget, self.merge, keeps)))
        shards = _with_mail(list(_split_grown(shards, budget, self.group_of)), mail)
        is_halted = not any(done.awake or done.mail for done in rounds)
        return _Barrier(shards, last.steps + 1, sum(done.computed for done in rounds), is_halted)

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        emitting = Emitting(ShuffleJob(), context)  # the combiner is for messages
        for batch in context.batches(split):
            map_pairs(batch, _keyed, emitting.emitter)
        return emitting.finish()

    def load(self, context: TaskContext, keys: KeyRange) -> Shard:
        states, edges = _new_run(context), _new_run(context)
        vertices = Groups(context.report.watch_groups(context.merge(keys)), context.codec, False)
        load_vertices(vertices, states.sink, edges.sink)
        return Shard(_without_runs(keys), states.finish(), [], edges.finish(), 0, Counter())

    def step(self, context: TaskContext, shard: Shard) -> _Round:
        emitting = Emitting(self, context, share=0.4)  # beside three merges
        mail = Groups(
            self.combined(context, context.merge(shard.mail), is_last=True), context.codec, False
        )
        superstep = Superstep(
            self.compute,
            self.default,
            shard.superstep,
            shard.totals,
            emitting.emitter,
            largest_state=context.budget.record + context.budget.block,
        )
        states, sleepers = _sweep(context, shard, superstep, mail)
        return _Round(states, sleepers, emitting.finish(), superstep.computed, superstep.awake)

    def list_values(self, context: TaskContext, shard: Shard) -> Output:
        output = context.output()
        reduce_groups(_grouped(context, shard.vertices), None, output.writer, context.draws)
        return output.finish()


def _sweep(
    context: TaskContext, shard: Shard, superstep: Superstep, mail: Groups
) -> tuple[list[Run], list[Run]]:
    """Run `superstep` over the shard, and return its new states and sleepers."""
    states = _new_run(context)
    span = (_QUIET_SPAN if shard.is_quiet else _BUSY_SPAN) * context.budget.block
    edges = _finder(shard.edges, span)
    if shard.is_quiet:
        recent, sleepers = _grouped(context, all_keys(shard.states)), _finder(shard.sleepers, span)
        superstep.run(recent, sleepers, edges, mail, states.sink, states.sink)
        return states.finish(), shard.sleepers
    halted = _new_run(context)
    superstep.run(
        _grouped(context, shard.vertices), Finder(), edges, mail, states.sink, halted.sink
    )
    return states.finish(), halted.finish()


def _new_run(context: TaskContext) -> RunWriter:
    return RunWriter(context.new_file(), context.budget.block)


def _grouped(context: TaskContext, keys: KeyRange) -> Groups:
    return Groups(context.merge(keys), context.codec, False)


def _finder(runs: list[Run], span: int) -> Finder:
    """Return a finder for a run, or for none."""
    return Finder(*(Seeker(run, span) for run in runs))


def _without_runs(keys: KeyRange) -> KeyRange:
    return keys._replace(runs=[], size=0)


def _with_mail(shards: list[Shard], mail: KeyRange) -> list[Shard]:
    share = mail.size // len(shards)
    return [s._replace(mail=s.mail._replace(runs=mail.runs, size=share)) for s in shards]


def _split_grown(
    shards: list[Shard], budget: Budget, group_of: Callable[[bytes], bytes]
) -> Iterator[Shard]:
    """Cut the shards that have outgrown one worker's share, so that a graph may grow from seeds."""
    total = sum(shard.vertices.size + all_keys(shard.edges).size for shard in shards)
    fair = min(max(total // budget.workers, budget.piece), budget.task)
    for shard in shards:
        if (count := round(shard.vertices.size / fair)) < 2:
            yield shard
            continue
        runs = shard.states + shard.sleepers  # the parts' next round is busy, and divides them
        for keys in choose_ranges(runs, count, group_of):
            bounds = keys._replace(
                low=keys.low or shard.mail.low, high=keys.high or shard.mail.high
            )
            yield shard._replace(mail=bounds, states=runs, sleepers=[])


def _keyed(record: Any) -> Iterator[tuple[object, tuple[object, object]]]:
    if not isinstance(record, tuple | list) or len(record) != 3:
        raise RecordError("a graph's records must be (key, value, edges)")
    key, value, edges = record
    if isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise RecordError(
            f"edges must be a list of keys or a dict of weights, not {shorten(edges)}"
        )
    yield key, (value, edges if isinstance(edges, list | Mapping) else list(edges))
