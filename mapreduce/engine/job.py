"""What the engine needs to know of a job."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mapreduce.engine.stage import Stages
from mapreduce.engine.tasks.task import Output
from mapreduce.inputs.plans import InputNeeds
from mapreduce.kernels.codec import keys
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.resources.budget import Budget


class JobOutput(NamedTuple):
    """A job's records, in scratch."""

    outputs: list[Output]  # in order
    stats: Mapping[str, Any] = {}  # of this kind of job alone
    is_one_part_each: bool = False  # in an output folder; else parts are cut by size


class InputFacts(NamedTuple):
    """What a job may choose its stages by."""

    is_small: bool
    size: int  # 0 if it is not known
    is_rereadable: bool  # it is large, plain text, and so cheap to read again


class Job:
    """A series of stages, and the steps that they run in workers. Each worker gets a copy."""

    name = "run"
    input_needs = InputNeeds()
    formats = RecordFormats()
    has_user_code = True
    also_reads: Sequence[str] = ()  # files besides the input, which the output must not replace
    after_map: frozenset[str] = frozenset()  # the settings that map tasks do not depend on
    forms: Sequence[str] = ("sorted",)  # in which map tasks can leave their output
    form = "sorted"  # the one that `stages` is to use; only the driver knows it

    def best_form(self, facts: InputFacts, budget: Budget) -> str:
        """Choose among `forms`, or if the input can be read again, perhaps another."""
        return self.forms[0]

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        """Yield each stage in turn. This runs in the driver."""
        raise NotImplementedError

    def has_mapper(self) -> bool:
        """Say whether a Python function of the user's maps the records."""
        return False

    def resume(self, state: Any, budget: Budget) -> Stages[JobOutput]:
        """Do as `stages`, from the stage that had this `state`."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """Return all that decides the job's result, for a checkpoint to compare."""
        return vars(self) | {"also_reads": None}

    def description(self) -> object:
        """Return what tells this job from others on the same input, even after an edit."""
        return None

    def has_combiner(self) -> bool:
        return False

    def lacks_combiner(self) -> bool:
        """Say whether the job has no combiner, and could take one."""
        return not self.has_combiner()

    def show_key(self, key: bytes) -> object:
        """Decode a key for the report."""
        return keys.decode(key)


def names_of(functions: Iterable[object]) -> list[str]:
    return [getattr(one, "__qualname__", type(one).__qualname__) for one in functions]
