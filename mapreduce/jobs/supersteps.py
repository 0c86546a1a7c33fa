"""`mr.supersteps`: rounds of computing on a graph's vertices, with messages between rounds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Unpack

from mapreduce.arguments import check_functions, check_integer, check_plain_functions
from mapreduce.callbacks import task_state
from mapreduce.callbacks.user_errors import raise_at
from mapreduce.engine.job import JobOutput, names_of
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import consolidate, merge_uncombined, shuffle
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.errors import RecordError, UsageError, shorten
from mapreduce.inputs.sources import Source
from mapreduce.jobs.combiners.builtin import aggregate_of
from mapreduce.jobs.combiners.checks import Combiner
from mapreduce.jobs.map_output import MapOutput
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.kernels.calls.groups import Groups, reduce_groups
from mapreduce.kernels.calls.mapping import map_pairs
from mapreduce.kernels.calls.vertices import Finder, Superstep, load_vertices
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange, all_keys, choose_ranges
from mapreduce.shuffle.runs import Run, RunWriter
from mapreduce.shuffle.seeking import Seeker

Totals = Mapping[str, float]
_NO_DEFAULT = sentinel("NO_DEFAULT")
_SPARSE = 16  # a shard is sparse if its halted vertices outweigh the rest so many times
_SPARSE_SPAN, _DENSE_SPAN = 2, 32  # blocks that are read at a time


class Vertex(Protocol):
    """The vertex that `compute` is given. It is valid only during that call.

    Attributes:
        value: Its state. Assign to it to change it.

    >>> import mapreduce as mr
    >>> def count_links(vertex: mr.Vertex, messages):
    ...     if vertex.superstep == 0:
    ...         vertex.send_all(1)
    ...     vertex.value = sum(messages)
    ...     vertex.halt()
    >>> graph = mr.items([("a", 0, ["b", "c"]), ("b", 0, ["c"]), ("c", 0, [])])
    >>> dict(mr.supersteps(graph, count_links))
    {'a': 0, 'b': 1, 'c': 2}
    """

    value: Any

    @property
    def key(self) -> Any:
        """The key that messages to it are sent to."""

    @property
    def edges(self) -> Any:
        """Its targets: a list of keys, or a dict of weights."""

    @property
    def superstep(self) -> int:
        """The number of this superstep, from 0."""

    @property
    def totals(self) -> Totals:
        """The last superstep's counters, 0 where absent."""

    def send(self, key: object, message: object) -> None:
        """Send `message` to the vertex `key`, which gets it in the next superstep."""

    def send_all(self, message: object) -> None:
        """Send `message` along every edge."""

    def halt(self) -> None:
        """Vote to halt: do not compute this vertex again until it gets a message."""


def supersteps(
    graph: Source[Any],
    compute: Callable[[Vertex, Any], object],
    *,
    combiner: Combiner | None = None,
    max_steps: int | None = None,
    until: Callable[[Totals], object] | None = None,
    default: object = _NO_DEFAULT,
    output: PathName | None = None,
    **settings: Unpack[Settings],
) -> Result[tuple[Any, Any]]:
    """Compute on a graph in rounds, as Pregel does, and return `(key, value)` in key order.

    The job ends once all vertices have halted and no messages are left, or as the arguments say.

    Args:
        graph: A source of `(key, value, edges)`, with a list of keys or a dict of weights.
        compute: `compute(vertex, messages)` runs on each active `Vertex` in each superstep.
        combiner: Combines the messages to one vertex. It must be associative, as `min` is.
        max_steps: Stop after this many supersteps.
        until: Stop when `until(totals)` is true of a superstep's counters, from superstep 1 on.
        default: The value of the new vertex that a message to an unknown key creates.
        output: A file to write, a folder if it ends in `/`, or `"-"` for stdout.
        **settings: See `Settings`.

    >>> import mapreduce as mr
    >>> def spread_largest(vertex, messages):
    ...     largest = max(messages, default=vertex.value)
    ...     if vertex.superstep == 0 or largest > vertex.value:
    ...         vertex.value = largest
    ...         vertex.send_all(largest)
    ...     vertex.halt()
    >>> graph = mr.items([("a", 3, ["b"]), ("b", 7, ["c"]), ("c", 1, [])])
    >>> dict(mr.supersteps(graph, spread_largest, combiner=max))
    {'a': 3, 'b': 7, 'c': 7}
    """
    if not isinstance(graph, Source):
        raise UsageError(
            "graph must be a source of records: mr.items(...), mr.jsonl(...), a Result"
        )
    if not callable(compute):
        raise UsageError(f"compute must be a function, not {shorten(compute)}")
    check_functions(compute=compute)
    check_plain_functions(until=until)
    check_integer("max_steps", 0 if max_steps is None else max_steps, 0)
    job = Supersteps(
        compute, combiner, () if default is _NO_DEFAULT else (default,), max_steps, until
    )
    return run_job(job, [graph], resolve(settings, output))


class Shard(NamedTuple):
    """The vertices of one key range. Edges are written once, and `states` in every superstep.

    A dense superstep reads every vertex, and moves the halted ones to `halted`. A sparse one only
    looks up those that have messages, and adds them to `states`, which takes precedence.
    """

    messages: KeyRange
    states: list[Run]  # the newer first
    halted: list[Run]
    edges: list[Run]
    superstep: int
    totals: Totals

    def __str__(self) -> str:
        return f"a range of vertices in superstep {self.superstep}"

    @property
    def vertices(self) -> KeyRange:
        return all_keys(self.states + self.halted)._replace(
            low=self.messages.low, high=self.messages.high
        )

    @property
    def is_sparse(self) -> bool:
        return (
            _SPARSE * (all_keys(self.states).size + self.messages.size) < all_keys(self.halted).size
        )

    @property
    def size(self) -> int:
        return self.vertices.size + self.messages.size

    @property
    def files(self) -> set[str]:
        return {run.path for run in self.states + self.halted + self.edges} | self.messages.files


class _StepResult(NamedTuple):
    """What a superstep made of one shard."""

    states: list[Run]
    halted: list[Run]
    messages: list[Run]
    computed: int
    active: int


class _Barrier(NamedTuple):
    """The graph between two supersteps."""

    shards: list[Shard]
    steps: int = 0  # that have run
    computed: int = 0  # vertices, in the last one
    is_halted: bool = False


class Supersteps(ShuffleJob):
    """The job of `mr.supersteps`: load the graph into shards, then run a stage a superstep."""

    name = "supersteps"
    after_map = frozenset({"compute", "default", "aggregate", "max_steps", "until"})

    def __init__(
        self,
        compute: Callable[[Vertex, Any], object],
        combiner: Combiner | None,
        default: tuple[object, ...],
        max_steps: int | None,
        until: Callable[[Totals], object] | None,
    ) -> None:
        self.compute, self.default = compute, default
        self.aggregate = None if combiner is None else aggregate_of(combiner)
        self.max_steps, self.until = max_steps, until

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"until": None}  # only the driver calls it

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        return (
            yield from self._run_from(_Barrier((yield from self._load_graph(budget))), [], budget)
        )

    def resume(self, state: tuple[_Barrier, list[Totals]], budget: Budget) -> Stages[JobOutput]:
        barrier, history = state
        for number, totals in enumerate(history[:-1]):  # `until` may keep what it has seen
            self._is_enough(totals, number + 1)
        return self._run_from(barrier, history[:-1], budget)

    def _run_from(
        self, barrier: _Barrier, history: list[Totals], budget: Budget
    ) -> Stages[JobOutput]:
        while not (reason := self._reason_to_stop(barrier, history)):
            barrier = yield from self._run_superstep(barrier, history, budget)
        listing = Stage("reduce", self.list_values, barrier.shards, state=(barrier, history))
        outputs = yield from listing.values()
        return JobOutput(outputs, {"supersteps": barrier.steps, "stopped_by": reason})

    def description(self) -> object:
        return names_of([self.compute])

    def _load_graph(self, budget: Budget) -> Stages[list[Shard]]:
        runs = yield from joined(Stage("map", self.map))
        # Few ranges, since each task's messages are combined apart from the others'.
        count = (all_keys(runs).size // (budget.workers * budget.task) + 1) * budget.workers
        ranges = yield from shuffle(runs, budget, merge_uncombined, self.group_of, count)
        return (yield from Stage("load", self.load, ranges).values())

    def _reason_to_stop(self, barrier: _Barrier, history: list[Totals]) -> str | None:
        """`history` gathers the totals of each barrier that `until` is asked about."""
        # Superstep 0 has had no messages, so its totals say nothing about convergence.
        if self.until and barrier.steps > 1:
            history.append(barrier.shards[0].totals)
            if not barrier.is_halted and self._is_enough(history[-1], barrier.steps - 1):
                return "until"
        if barrier.is_halted:
            return "halted"
        return "max_steps" if barrier.steps == self.max_steps else None

    def _is_enough(self, totals: Totals, superstep: int) -> bool:
        try:
            with task_state.aside():
                return bool(self.until and self.until(totals))
        except Exception as error:
            raise_at(error, f"until, after superstep {superstep}")

    def _run_superstep(
        self, last: _Barrier, history: list[Totals], budget: Budget
    ) -> Stages[_Barrier]:
        phase = f"superstep {last.steps}" + (f", {last.computed:,} active" if last.steps else "")
        results, totals = yield from Stage(
            phase, self.step, last.shards, state=(last, history)
        ).run()
        shards = [
            Shard(
                _without_runs(shard.messages),
                done.states,
                done.halted,
                shard.edges,
                last.steps + 1,
                totals,
            )
            for shard, done in zip(last.shards, results, strict=True)
        ]
        keeps = set[str]().union(*(shard.files for shard in shards))
        sent = [run for done in results for run in done.messages]
        messages = all_keys((yield from consolidate(sent, budget, self.merge, keeps)))
        shards = _with_messages(list(_split_grown(shards, budget, self.group_of)), messages)
        is_halted = not any(done.active or done.messages for done in results)
        return _Barrier(shards, last.steps + 1, sum(done.computed for done in results), is_halted)

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        pairs = MapOutput(ShuffleJob(), context)  # the combiner is for messages
        for batch in context.batches(split):
            map_pairs(batch, _keyed, pairs.emitter)
        return pairs.finish()

    def load(self, context: TaskContext, keys: KeyRange) -> Shard:
        states, edges = _new_run(context), _new_run(context)
        vertices = Groups(
            context.report.watch_groups(context.read_merged(keys)), context.codec, False
        )
        load_vertices(vertices, states.sink, edges.sink)
        return Shard(_without_runs(keys), states.finish(), [], edges.finish(), 0, Counter())

    def step(self, context: TaskContext, shard: Shard) -> _StepResult:
        pairs = MapOutput(self, context, share=0.4)  # beside three merges
        messages = Groups(
            self.combined(context, context.read_merged(shard.messages), is_last=True),
            context.codec,
            False,
        )
        superstep = Superstep(
            self.compute,
            self.default,
            shard.superstep,
            shard.totals,
            pairs.emitter,
            largest_state=context.budget.record + context.budget.block,
        )
        states, halted = _compute_shard(context, shard, superstep, messages)
        return _StepResult(states, halted, pairs.finish(), superstep.computed, superstep.awake)

    def list_values(self, context: TaskContext, shard: Shard) -> Output:
        output = context.output()
        reduce_groups(_grouped(context, shard.vertices), None, output.writer, context.draws)
        return output.finish()


def _compute_shard(
    context: TaskContext, shard: Shard, superstep: Superstep, messages: Groups
) -> tuple[list[Run], list[Run]]:
    """Run `superstep` over the shard, and return its new states and halted."""
    states = _new_run(context)
    span = (_SPARSE_SPAN if shard.is_sparse else _DENSE_SPAN) * context.budget.block
    edges = _finder(shard.edges, span)
    if shard.is_sparse:
        recent, halted = _grouped(context, all_keys(shard.states)), _finder(shard.halted, span)
        superstep.run(recent, halted, edges, messages, states.sink, states.sink)
        return states.finish(), shard.halted
    newly_halted = _new_run(context)
    superstep.run(
        _grouped(context, shard.vertices), Finder(), edges, messages, states.sink, newly_halted.sink
    )
    return states.finish(), newly_halted.finish()


def _new_run(context: TaskContext) -> RunWriter:
    return RunWriter(context.new_file(), context.budget.block)


def _grouped(context: TaskContext, keys: KeyRange) -> Groups:
    return Groups(context.read_merged(keys), context.codec, False)


def _finder(runs: list[Run], span: int) -> Finder:
    """Return a finder for a run, or for none."""
    return Finder(*(Seeker(run, span) for run in runs))


def _without_runs(keys: KeyRange) -> KeyRange:
    return keys._replace(runs=[], size=0)


def _with_messages(shards: list[Shard], messages: KeyRange) -> list[Shard]:
    share = messages.size // len(shards)
    return [
        s._replace(messages=s.messages._replace(runs=messages.runs, size=share)) for s in shards
    ]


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
        runs = shard.states + shard.halted  # the parts' next superstep is dense, and divides them
        for keys in choose_ranges(runs, count, group_of):
            bounds = keys._replace(
                low=keys.low or shard.messages.low, high=keys.high or shard.messages.high
            )
            yield shard._replace(messages=bounds, states=runs, halted=[])


def _keyed(record: Any) -> Iterator[tuple[object, tuple[object, object]]]:
    if not isinstance(record, tuple | list) or len(record) != 3:
        raise RecordError("a graph's records must be (key, value, edges)")
    key, value, edges = record
    if isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise RecordError(
            f"edges must be a list of keys or a dict of weights, not {shorten(edges)}"
        )
    yield key, (value, edges if isinstance(edges, list | Mapping) else list(edges))
