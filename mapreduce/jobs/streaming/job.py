"""`mr stream`: mappers, combiners and reducers that are commands, as in Hadoop Streaming."""

import codecs
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

lazy import psutil

from mapreduce.arguments import check_integer
from mapreduce.callbacks.output_fallbacks import as_json
from mapreduce.engine.job import JobOutput
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.stages.shuffling import shuffle
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit, Output
from mapreduce.errors import UsageError
from mapreduce.inputs.files.windows import Cuts, Window
from mapreduce.inputs.formats.text import unify_line_ends
from mapreduce.inputs.plans import InputNeeds
from mapreduce.inputs.segments import FileSegment, Segment, Stored
from mapreduce.inputs.texts import texts_of
from mapreduce.jobs.shuffling import ShuffleJob
from mapreduce.jobs.streaming.commands import Command
from mapreduce.kernels.formats.command_lines import collect_lines, lines_of
from mapreduce.kernels.formats.record_formats import LineJsonl, LineText
from mapreduce.kernels.records import Sink, Stream
from mapreduce.kernels.text.lines import is_utf8
from mapreduce.outputs.formats.base import RecordFormats
from mapreduce.resources.budget import Budget
from mapreduce.shuffle.ranges import KeyRange, all_keys
from mapreduce.shuffle.runs import Run
from mapreduce.storage.compression import sniff
from mapreduce.storage.store import Bytes

_Printed = Generator[bytes]  # by a command, which runs until this is closed


class Streaming(ShuffleJob):
    """The job of `mr stream`. Its records are lines, and its keys are their first fields."""

    name = "stream"
    formats = RecordFormats(kept=LineText, tsv=LineText, jsonl=LineJsonl, records="lines")
    input_needs = InputNeeds(Cuts.LINES, one_file_a_task=True)
    has_user_code = False
    after_map = frozenset({"reducer", "reducers", "group_fields"})

    def __init__(
        self,
        mapper: str | None,
        combiner: str | None,
        reducer: str | None,
        reducers: int | None,
        key_fields: int,
        group_fields: int | None,
        decodes: bool = False,
    ) -> None:
        """Unless the job `decodes`, lines of text reach the mapper as the bytes that they are."""
        if mapper is None and reducer is None:
            raise UsageError("give a --mapper, a --reducer or both")
        self.decodes = decodes
        self.key_fields, self.group_fields = key_fields, group_fields or key_fields
        check_integer("--key-fields", key_fields, 1)
        if self.group_fields > key_fields:
            raise UsageError("--group-fields cannot be more than --key-fields")
        if reducer is None and (combiner is not None or reducers):
            raise UsageError("--combiner and --reducers need a --reducer; `cat` will do")
        for role, line in {"mapper": mapper, "combiner": combiner, "reducer": reducer}.items():
            if line is not None and not line.strip():  # an unset shell variable, most likely
                raise UsageError(f"--{role} is empty, and would drop every line; `cat` keeps them")
        environment = _callers_environment()
        # As in Hadoop, a script in the working folder runs by its bare name, but hides no program.
        environment["PATH"] = environment.get("PATH", os.defpath) + os.pathsep + os.curdir
        place = os.getcwd(), environment
        self.mapper = Command("mapper", mapper or "cat", *place)
        self.combiner_command = None if combiner is None else Command("combiner", combiner, *place)
        # As in Hadoop, no reducers make the job map-only.
        is_map_only = reducer is None or reducers == 0
        self.reducer = None if is_map_only else Command("reducer", str(reducer), *place)
        self.reducers = reducers or 1

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        if self.reducer is None:
            return JobOutput((yield from Stage("map", self.filter).values()))
        runs = yield from joined(Stage("map", self.map))
        ranges = yield from shuffle(runs, budget, self.merge, self.group_of, self.reducers)
        # Every reducer runs, with input or without: a script may print a total of 0.
        ranges += [all_keys([])] * (self.reducers - len(ranges))
        outputs = yield from Stage("reduce", self.reduce, ranges).values()
        return JobOutput(outputs, is_one_part_each=True)

    def filter(self, context: TaskContext, split: InputSplit) -> Output:
        return _printed(context, self._mapped(context))

    def map(self, context: TaskContext, split: InputSplit) -> list[Run]:
        if (combiner := self.combiner_command) is None:
            spiller = context.spiller(context.budget.collector)
            self._collect(self._mapped(context), spiller.sink)
            return spiller.finish()
        # Nothing makes a combiner keep its keys in order, so what it prints is sorted again.
        spiller = context.spiller(context.budget.half_collector)

        def combine(records: Stream, _size: int) -> None:
            self._collect(_through(combiner, context, records), spiller.sink)

        collector = context.collector(context.budget.half_collector, combine)
        self._collect(self._mapped(context), collector)
        collector.flush()
        return spiller.finish()

    def reduce(self, context: TaskContext, keys: KeyRange) -> Output:
        assert self.reducer is not None
        return _printed(
            context,
            _through(self.reducer, context, context.report.watch_groups(context.read_merged(keys))),
        )

    def _mapped(self, context: TaskContext) -> _Printed:
        for segment in context.segments():
            lines = _lines_in(segment, context, self.decodes)
            yield from _run(self.mapper, context, lines, **_place_of(segment))

    def _collect(self, printed: _Printed, sink: Sink) -> None:
        with closing(printed):
            for lines in printed:
                collect_lines(lines, self.key_fields, sink)
                del lines

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {"is_map_only": self.reducer is None}
        commands = {name: one for name, one in settings.items() if isinstance(one, Command)}
        return settings | {name: command.settings() for name, command in commands.items()}

    def description(self) -> object:
        return self.mapper.line

    def has_combiner(self) -> bool:
        return self.combiner_command is not None

    def group_of(self, key: bytes) -> bytes:
        # A byte below the tab would sort between a group's bare key and the rest of it.
        group = b"\t".join(key.split(b"\t")[: self.group_fields])
        return re.split(rb"[\0-\10]", group)[0]

    def show_key(self, key: bytes) -> object:
        return key.decode(errors="replace")


def _callers_environment() -> dict[str, str]:
    """Undo the LC_CTYPE that Python sets in the C locale: awk and cut would act on it."""
    environment = dict(os.environ)
    if environment.pop("LC_CTYPE", None):
        at_start = psutil.Process().environ()
        environment |= {name: at_start[name] for name in at_start.keys() & {"LC_CTYPE"}}
    return environment


def _place_of(segment: Segment) -> dict[str, str]:
    """Return the variables that tell a mapper where its lines come from."""
    if isinstance(segment, Stored):
        return {}
    if isinstance(segment, FileSegment):
        start = segment.start
    else:
        start = segment.offset if segment.lines_before else 0  # the first starts after any BOM
    place = {"map_input_file": segment.file.name, "map_input_start": str(segment.low or start)}
    return place | {f"mapreduce_{name}": value for name, value in place.items()}


def _through(command: Command, context: TaskContext, records: Stream) -> _Printed:
    return _run(command, context, lines_of(records, 4 * context.budget.block))


def _run(command: Command, context: TaskContext, chunks: Iterator[Bytes], **files: str) -> _Printed:
    number = str(context.task.number)
    return command.run(chunks, context.budget.record, mapreduce_task_partition=number, **files)


def _printed(context: TaskContext, printed: _Printed) -> Output:
    output = context.output()
    with closing(printed):
        for lines in printed:
            output.writer.write_lines(lines)
            del lines
    return output.finish()


def _lines_in(segment: Segment, context: TaskContext, decodes: bool) -> Iterator[Bytes]:
    """Yield the input with every line ended by LF."""
    if isinstance(segment, Stored) or not segment.reader.is_text:
        yield from texts_of(segment, context.reading, _as_line)
        return
    for window in segment.windows(context.reading):
        is_ready = not (decodes or _has_no_lines(window)) or is_utf8(window.data)
        text = bytes(window.data) if is_ready else segment.reader.decode(window).encode()
        text = unify_line_ends(text)
        yield text if text.endswith(b"\n") else text + b"\n"


def _has_no_lines(window: Window) -> bool:
    """Spot compressed data and UTF-16, which cutting at line ends would garble."""
    marks = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
    return window.offset == 0 and bool(
        sniff(window.data) or bytes(window.data[:4]).startswith(marks)
    )


def _as_line(record: object) -> str:
    return "" if record is None else as_json(record)
