"""`mr.supersteps`: rounds of computing on a graph's vertices, with messages between rounds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Unpack

from mapreduce import context
from mapreduce.blame import blame
from mapreduce.engine.driver import Driver
from mapreduce.engine.job import Job
from mapreduce.engine.settings import PathName, Settings, resolve
from mapreduce.engine.task import Bench, Output, Stretch
from mapreduce.errors import (
    RecordError,
    UsageError,
    check_functions,
    check_plain_functions,
    check_whole,
    shorten,
)
from mapreduce.inputs.sources import Source
from mapreduce.jobs.emitting import Emitting
from mapreduce.jobs.result import Result, run_job
from mapreduce.jobs.run import check_combiner
from mapreduce.kernels.groups import Groups, reduce_groups
from mapreduce.kernels.mapping import map_pairs
from mapreduce.kernels.vertices import Finder, Superstep, load_vertices
from mapreduce.shuffle.ranges import KeyRange, whole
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
    check_whole("max_steps", 0 if max_steps is None else max_steps, 0)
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
        return whole(self.states + self.sleepers)._replace(low=self.mail.low, high=self.mail.high)

    @property
    def is_quiet(self) -> bool:
        return _QUIET * (whole(self.states).size + self.mail.size) < whole(self.sleepers).size

    @property
    def size(self) -> int:
        return self.vertices.size + self.mail.size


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


class Supersteps(Job):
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

    def drive(self, driver: Driver) -> list[Output]:
        barrier = _Barrier(self._load_graph(driver))
        while not (reason := self._reason_to_stop(barrier)):
            barrier = self._run_superstep(driver, barrier)
        driver.ledger.notes.update(supersteps=barrier.steps, stopped_by=reason)
        return driver.run(self.list_values, barrier.shards, "reduce")

    def _load_graph(self, driver: Driver) -> list[Shard]:
        runs = driver.consolidate(driver.map(self.map), self.merge_as_is)
        # Few ranges, since each task's messages are combined apart from the others'.
        waves = whole(runs).size // (driver.budget.workers * driver.budget.task) + 1
        return driver.run(self.load, driver.shuffle(runs, waves * driver.budget.workers))

    def _reason_to_stop(self, barrier: _Barrier) -> str | None:
        if barrier.is_halted:
            return "halted"
        try:
            # Superstep 0 has had no mail, so its totals say nothing about convergence.
            with context.aside():
                if barrier.steps > 1 and self.until and self.until(barrier.shards[0].totals):
                    return "until"
        except Exception as error:
            blame(error, f"until, after superstep {barrier.steps - 1}")
        return "max_steps" if barrier.steps == self.max_steps else None

    def _run_superstep(self, driver: Driver, last: _Barrier) -> _Barrier:
        driver.held = _paths(last.shards)
        driver.keep_only(last.shards[0].mail.runs)
        phase = f"superstep {last.steps}" + (f", {last.active:,} active" if last.steps else "")
        rounds = driver.run(self.step, last.shards, phase)
        shards = _deliver(driver, last.shards, rounds)
        is_halted = not any(done.awake or done.mail for done in rounds)
        return _Barrier(shards, last.steps + 1, sum(done.computed for done in rounds), is_halted)

    def map(self, bench: Bench, stretch: Stretch) -> list[Run]:
        emitting = Emitting(Job(), bench)  # the combiner is for messages
        for batch in bench.batches(stretch):
            map_pairs(batch, _keyed, emitting.emitter)
        return emitting.finish()

    def load(self, bench: Bench, keys: KeyRange) -> Shard:
        states, edges = _new_run(bench), _new_run(bench)
        vertices = Groups(bench.weighed(bench.merge(keys), False), bench.codec, False)
        load_vertices(vertices, states.sink, edges.sink)
        no_mail = keys._replace(runs=[], size=0)
        return Shard(no_mail, states.finish(), [], edges.finish(), 0, Counter())

    def step(self, bench: Bench, shard: Shard) -> _Round:
        emitting = Emitting(self, bench, share=0.4)  # beside three merges
        mail = Groups(
            self.combined(bench, bench.merge(shard.mail), is_last=True), bench.codec, False
        )
        superstep = Superstep(
            self.compute,
            self.default,
            shard.superstep,
            shard.totals,
            emitting.emitter,
            largest_state=bench.budget.record + bench.budget.block,
        )
        states, sleepers = _sweep(bench, shard, superstep, mail)
        return _Round(states, sleepers, emitting.finish(), superstep.computed, superstep.awake)

    def list_values(self, bench: Bench, shard: Shard) -> Output:
        output = bench.output()
        reduce_groups(_grouped(bench, shard.vertices), None, output.part, bench.draws)
        return output.finish()


def _sweep(
    bench: Bench, shard: Shard, superstep: Superstep, mail: Groups
) -> tuple[list[Run], list[Run]]:
    """Run `superstep` over the shard, and return its new states and sleepers."""
    states = _new_run(bench)
    span = (_QUIET_SPAN if shard.is_quiet else _BUSY_SPAN) * bench.budget.block
    edges = _finder(shard.edges, span)
    if shard.is_quiet:
        recent, sleepers = _grouped(bench, whole(shard.states)), _finder(shard.sleepers, span)
        superstep.run(recent, sleepers, edges, mail, states.sink, states.sink)
        return states.finish(), shard.sleepers
    halted = _new_run(bench)
    superstep.run(_grouped(bench, shard.vertices), Finder(), edges, mail, states.sink, halted.sink)
    return states.finish(), halted.finish()


def _new_run(bench: Bench) -> RunWriter:
    return RunWriter(bench.new_file(), bench.budget.block)


def _grouped(bench: Bench, keys: KeyRange) -> Groups:
    return Groups(bench.merge(keys), bench.codec, False)


def _finder(runs: list[Run], span: int) -> Finder:
    """Return a finder for a run, or for none."""
    return Finder(*(Seeker(run, span) for run in runs))


def _paths(shards: list[Shard]) -> set[str]:
    return {run.path for shard in shards for run in shard.states + shard.sleepers + shard.edges}


def _deliver(driver: Driver, last: list[Shard], rounds: list[_Round]) -> list[Shard]:
    """Return the shards for the next superstep, with their new states and mail."""
    number, totals = last[0].superstep + 1, driver.counters
    shards = [
        Shard(shard.mail, done.states, done.sleepers, shard.edges, number, totals)
        for shard, done in zip(last, rounds, strict=True)
    ]
    driver.held = _paths(shards)
    mail = whole(driver.consolidate([run for done in rounds for run in done.mail]))
    shards = list(_split_grown(driver, shards))
    share = mail.size // len(shards)
    return [s._replace(mail=s.mail._replace(runs=mail.runs, size=share)) for s in shards]


def _split_grown(driver: Driver, shards: list[Shard]) -> Iterator[Shard]:
    """Cut the shards that have outgrown one worker's share, so that a graph may grow from seeds."""
    budget = driver.budget
    total = sum(shard.vertices.size + whole(shard.edges).size for shard in shards)
    fair = min(max(total // budget.workers, budget.piece), budget.task)
    for shard in shards:
        if (count := round(shard.vertices.size / fair)) < 2:
            yield shard
            continue
        runs = shard.states + shard.sleepers  # the parts' next round is busy, and divides them
        for keys in driver.shuffle(runs, count):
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
