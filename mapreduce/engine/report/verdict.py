"""The sentence on top of the report: where the time went, and what would help."""

from mapreduce.engine.report.facts import DRIVER, Facts
from mapreduce.sizes import format_size

_HOT = 1.5  # times a worker's fair share of the shuffle
_MANY_VALUES = 100  # for one key; with fewer, a combiner has little to fold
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
    "pack": "compressing the output",
    "write": "writing the output",
}
_DISK_BOUND = (DRIVER, "write")


def verdict(facts: Facts) -> str:
    seconds, total = facts.seconds_by_phase(), facts.stats["seconds"]
    phase = max(seconds, key=seconds.__getitem__)
    share = seconds[phase] / sum(seconds.values())
    remedies = (rule(facts) for rule in (_deaths, _hot_key, _no_combiner, _little_memory))
    remedy = next(filter(None, remedies), None) or _in_general(phase, total)
    return f"The job spent {share:.0%} of its {total:,.2f} s {_BUSY[phase]}; {remedy}."


def _deaths(facts: Facts) -> str | None:
    lost = sum(entry.ended - entry.began for entry in facts.deaths)
    if lost <= _COSTLY * sum(entry.ended - entry.began for entry in facts.entries):
        return None
    cause = facts.deaths[-1].death
    return f"workers that died cost {lost:,.2f} s of work, so look into the cause ({cause})"


def _hot_key(facts: Facts) -> str | None:
    reducing = facts.seconds_by_phase().get("reduce", 0)
    if not facts.heaviest or reducing < _COSTLY * facts.stats["seconds"]:
        return None
    key, largest = facts.heaviest[0], max(facts.partitions, default=0)
    is_skewed = largest > _HOT * sum(facts.partitions) / facts.stats["workers"]
    if not is_skewed or key.size < largest / 2 or key.records < _MANY_VALUES:
        return None
    remedy = "split it into several keys" + ("" if _combines(facts) else ", or add a combiner")
    return f"the hot key “{key.label}” gave one worker {key.records:,} values, so {remedy}"


def _no_combiner(facts: Facts) -> str | None:
    shuffled = facts.stats["shuffle_bytes"]
    repeats = any(key.records >= _MANY_VALUES for key in facts.heaviest)
    has_much_mail = "supersteps" in facts.stats and shuffled > 2 * facts.stats["input_bytes"]
    if _combines(facts) or not (repeats or has_much_mail):
        return None
    return (
        f"if a key's values can be folded into one, as in a sum, a combiner would shrink "
        f"the {format_size(shuffled)} that it spilled"
    )


def _little_memory(facts: Facts) -> str | None:
    maps, budget = facts.tasks_in("map"), format_size(facts.stats["memory"])
    spills = sum(task.spills for task in maps)
    # With no combiner every record is spilled once, however large the budget.
    if not (_combines(facts) and spills > _MANY_SPILLS * len(maps)):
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


def _combines(facts: Facts) -> bool:
    # That of `mr stream` is a command, which the engine's own merges do not run.
    return (facts.job.combiner or getattr(facts.job, "precombiner", None)) is not None
