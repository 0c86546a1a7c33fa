"""The stage that encodes records again, if a checkpoint has them for another output."""

from mapreduce.engine.job import JobOutput
from mapreduce.engine.stage import Stage, Stages
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import Output
from mapreduce.inputs.segments import Stored
from mapreduce.kernels.calls.mapping import map_records
from mapreduce.kernels.formats.record_formats import LineText
from mapreduce.shuffle.pieces import PieceInput


def encoded_for(records: JobOutput, output_key: str) -> Stages[JobOutput]:
    """Return the records, encoded for the output with this key. An empty key is for no output."""
    outputs = records.outputs
    stale = [
        PieceInput("records from the checkpoint", one.kept, None)
        for one in outputs
        if one.key != output_key
    ]
    if not (output_key and stale):
        return records
    keeps = set[str]().union(*(one.files for one in outputs))
    fresh = iter((yield from Stage("encode", encode, stale, keeps).values()))
    return records._replace(
        outputs=[one if one.key == output_key else next(fresh) for one in outputs]
    )


def encode(context: TaskContext, kept: PieceInput[None]) -> Output:
    assert context.kept_format is not None
    output, before = context.output(is_kept=False), 0
    for piece in kept.pieces:
        if context.kept_format is LineText:  # a command's lines, which are never parsed
            for lines in piece.chunks():
                output.writer.write_lines(bytes(lines))
        else:
            stored = Stored(piece, context.kept_format, before, 0, piece.records)
            for batch in stored.batches(context.reading):
                map_records(batch, None, output.writer, context.draws)
        before += piece.records
    return output.finish()._replace(kept=kept.pieces)
