"""The sentence on top of the report: where the time went, and what would help.

A remedy is given only if what it cures took a fair share of the time, and it can cure it.
"""

from mapreduce.report.summary import DRIVER, JobSummary
from mapreduce.resources import machine
from mapreduce.resources.sizes import MIB, format_size

_HOT = 1.5  # times a worker's fair share of the shuffle
_MANY_VALUES = 100  # for one key; with fewer, a combiner has little to do
_SHRINKING = 10  # shuffled records for each in the output, if most keys have many values
_MANY_MESSAGES = 64  # bytes for each vertex in each superstep, which several messages take
_FEW_VERTICES = 100  # with fewer, a superstep's runs are mostly headers
_MANY_SPILLS = 3  # for each map task, which writes one in any case
_COSTLY = 0.1  # of the time; what takes less is not worth a remedy
_IDLE = 0.6  # workers that are busy for less of a phase are short of tasks
_QUICK_SECONDS = 1
_BYTES_PER_SECOND = {
    ".gz": 16 * MIB,
    ".bz2": 2 * MIB,
    ".xz": 2 * MIB,
}  # that a core writes, roughly

_BUSY = {
    DRIVER: "outside the tasks, starting up, listing the input and writing the output",
    "map": "mapping",
    "combine": "adding up counts",
    "merge": "merging runs",
    "reduce": "reducing",
    "sort": "sorting by count",
    "load": "loading the graph",
    "superstep": "in supersteps",
    "partition": "bringing each partition together",
    "restore": "checking the checkpoint's files",
    "encode": "encoding the checkpoint's records for this output",
    "pack": "encoding the output",
    "write": "writing the output",
}


def advice(summary: JobSummary) -> str:
    total = summary.stats["seconds"]
    if summary.reused and not summary.entries:
        return f"The job took {total:,.2f} s and ran no task, since it could reuse them all."
    phase = summary.longest_phase()
    rules = (_deaths, _quick, _hot_key, _no_combiner, _little_memory, _output, _idle_workers)
    remedy = next(filter(None, (rule(summary) for rule in rules)), None) or _in_general(summary)
    return (
        f"The job spent {summary.share(phase):.0%} of its {total:,.2f} s {_BUSY[phase]}; {remedy}."
    )


def _deaths(summary: JobSummary) -> str | None:
    lost = sum(entry.ended - entry.began for entry in summary.deaths)
    if lost <= _COSTLY * sum(entry.ended - entry.began for entry in summary.entries):
        return None
    cause = summary.deaths[-1].death
    return f"workers that died cost {lost:,.2f} s of work, so look into the cause ({cause})"


def _quick(summary: JobSummary) -> str | None:
    return "it is too short to need tuning" if summary.stats["seconds"] < _QUICK_SECONDS else None


def _hot_key(summary: JobSummary) -> str | None:
    if not summary.largest_groups or summary.share("reduce") < _COSTLY or summary.reused["reduce"]:
        return None
    key, largest = summary.largest_groups[0], max(summary.partitions, default=0)
    is_skewed = largest > _HOT * sum(summary.partitions) / summary.stats["workers"]
    if not is_skewed or key.size < largest / 2 or key.records < _MANY_VALUES:
        return None
    remedy = "split it into several keys" + ", or add a combiner" * summary.job.lacks_combiner()
    return f"the hot key “{key.label}” gave one worker {key.records:,} values, so {remedy}"


def _no_combiner(summary: JobSummary) -> str | None:
    shuffled = summary.stats["shuffle_bytes"]
    would_shrink = _has_many_messages if "supersteps" in summary.stats else _has_many_values
    if not (shuffled and summary.job.lacks_combiner() and would_shrink(summary)):
        return None
    return (
        f"if a key's values can be combined into one, as in a sum, a combiner would shrink "
        f"the {format_size(shuffled)} that it spilled"
    )


def _has_many_values(summary: JobSummary) -> bool:
    """Say whether keys with many values are much of a costly shuffle, and not just a few of it."""
    keys = [key for key in summary.largest_groups if key.records >= _MANY_VALUES]
    if not keys or summary.share("merge", "reduce") < _COSTLY:
        return False
    share = sum(key.size for key in keys) / max(sum(summary.partitions), 1)
    records = sum(key.records for key in keys) / share
    return share > 1 / _SHRINKING or records > _SHRINKING * summary.stats["output_records"]


def _has_many_messages(summary: JobSummary) -> bool:
    stats = summary.stats
    messages = stats["shuffle_bytes"] - sum(summary.partitions)
    vertices = max(stats["output_records"], _FEW_VERTICES)
    are_many = messages > _MANY_MESSAGES * vertices * stats["supersteps"]
    return bool(are_many) and summary.share("merge", "superstep") >= _COSTLY


def _little_memory(summary: JobSummary) -> str | None:
    maps, budget = summary.tasks_in("map"), summary.stats["memory"]
    spills = sum(task.spills for task in maps)
    # With no combiner every record is spilled once, however large the budget.
    if not (summary.job.has_combiner() and spills > _MANY_SPILLS * len(maps)):
        return None
    # Buffers also spill at sizes of their own, which a larger budget would not raise.
    is_full = max(task.memory for task in maps) > budget / 2
    tasks = len(maps) + summary.reused["map"]
    keys_recur = any(key.records > tasks for key in summary.largest_groups)  # within one task
    # Fewer runs need less merging, and less reducing too if they then combine better.
    shortened = ("merge", "reduce") if keys_recur else ("merge",)
    if not is_full or summary.share(*shortened) <= _COSTLY:
        return None
    return (
        f"its mappers ran short of room and spilled {spills:,} times, "
        f"so more memory than {format_size(budget)} may help"
    )


def _output(summary: JobSummary) -> str | None:
    if summary.longest_phase() == "write":
        return "a faster place for the output would help"
    # Tasks compress their records as they make them, so no phase tells what that took.
    rate = _BYTES_PER_SECOND.get(summary.compression)
    work = sum(entry.ended - entry.began for entry in summary.entries)
    if rate and summary.stats["output_bytes"] / rate > _COSTLY * work:
        return f".zst is quicker to write than {summary.compression}"
    return None


def _idle_workers(summary: JobSummary) -> str | None:
    phase, workers = summary.longest_phase(), summary.stats["workers"]
    if phase == DRIVER:
        return "more workers or memory would not shorten that"
    busy = sum(task.ended - task.began for task in summary.tasks_in(phase))
    if busy >= _IDLE * workers * summary.seconds_by_phase()[phase]:
        return None
    if phase == "reduce" and summary.job.name == "stream" and len(summary.partitions) < workers:
        return f"most of its {workers} workers had no reducer to run, so raise --reducers"
    return "workers stood idle, so more of them would not help"


def _in_general(summary: JobSummary) -> str:
    more = "workers, with memory for them" if summary.stats["workers"] < machine.cpus() else "cores"
    return f"nothing stands out, so only more {more}, or less work for each record, would help"
