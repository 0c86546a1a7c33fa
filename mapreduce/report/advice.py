"""The sentence on top of the report: where the time went, and what would help."""

from mapreduce.report.summary import DRIVER, JobSummary
from mapreduce.resources.sizes import format_size

_HOT = 1.5  # times a worker's fair share of the shuffle
_MANY_VALUES = 100  # for one key; with fewer, a combiner has little to do
_MANY_SPILLS = 3  # for each map task, which writes one in any case
_COSTLY = 0.1  # of the time; what takes less is not worth a remedy
_QUICK_SECONDS = 1

_BUSY = {
    DRIVER: "outside the tasks, listing the input and writing the output",
    "map": "mapping",
    "merge": "merging runs",
    "reduce": "reducing",
    "sort": "sorting by count",
    "load": "loading the graph",
    "superstep": "in supersteps",
    "partition": "bringing each partition together",
    "pack": "compressing the output",
    "write": "writing the output",
}
_DISK_BOUND = (DRIVER, "write")


def advice(summary: JobSummary) -> str:
    seconds, total = summary.seconds_by_phase(), summary.stats["seconds"]
    phase = max(seconds, key=seconds.__getitem__)
    share = seconds[phase] / sum(seconds.values())
    remedies = (rule(summary) for rule in (_deaths, _hot_key, _no_combiner, _little_memory))
    remedy = next(filter(None, remedies), None) or _in_general(phase, total)
    return f"The job spent {share:.0%} of its {total:,.2f} s {_BUSY[phase]}; {remedy}."


def _deaths(summary: JobSummary) -> str | None:
    lost = sum(entry.ended - entry.began for entry in summary.deaths)
    if lost <= _COSTLY * sum(entry.ended - entry.began for entry in summary.entries):
        return None
    cause = summary.deaths[-1].death
    return f"workers that died cost {lost:,.2f} s of work, so look into the cause ({cause})"


def _hot_key(summary: JobSummary) -> str | None:
    reducing = summary.seconds_by_phase().get("reduce", 0)
    if not summary.largest_groups or reducing < _COSTLY * summary.stats["seconds"]:
        return None
    key, largest = summary.largest_groups[0], max(summary.partitions, default=0)
    is_skewed = largest > _HOT * sum(summary.partitions) / summary.stats["workers"]
    if not is_skewed or key.size < largest / 2 or key.records < _MANY_VALUES:
        return None
    remedy = "split it into several keys" + (
        "" if summary.job.has_combiner() else ", or add a combiner"
    )
    return f"the hot key “{key.label}” gave one worker {key.records:,} values, so {remedy}"


def _no_combiner(summary: JobSummary) -> str | None:
    shuffled = summary.stats["shuffle_bytes"]
    repeats = any(key.records >= _MANY_VALUES for key in summary.largest_groups)
    has_many_messages = (
        "supersteps" in summary.stats and shuffled > 2 * summary.stats["input_bytes"]
    )
    if summary.job.has_combiner() or not (repeats or has_many_messages):
        return None
    return (
        f"if a key's values can be combined into one, as in a sum, a combiner would shrink "
        f"the {format_size(shuffled)} that it spilled"
    )


def _little_memory(summary: JobSummary) -> str | None:
    maps, budget = summary.tasks_in("map"), format_size(summary.stats["memory"])
    spills = sum(task.spills for task in maps)
    # With no combiner every record is spilled once, however large the budget.
    if not (summary.job.has_combiner() and spills > _MANY_SPILLS * len(maps)):
        return None
    return f"its mappers spilled {spills:,} times, so more memory than {budget} may help"


def _in_general(phase: str, seconds: float) -> str:
    if seconds < _QUICK_SECONDS:
        return "it is too short to need tuning"
    if phase in _DISK_BOUND:
        return "fewer, larger inputs or a faster place for the output would help"
    if phase == "pack":
        return "more cores would help, and .zst is the quickest compression"
    return "nothing stands out, so only more cores, or less work for each record, would help"
