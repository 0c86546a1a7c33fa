"""The text of records, for the jobs that take bare text from any source."""

from collections.abc import Callable, Iterator
from numbers import Number

from mapreduce.blame import blame_record
from mapreduce.errors import RecordError, shorten
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.segments import Segment, Stored
from mapreduce.storage.store import Bytes


def texts_of(
    segment: Segment, reading: Reading, render: Callable[[object], str]
) -> Iterator[Bytes]:
    """Yield a segment as UTF-8, unchecked. `render` gives the text of a record that is no `str`."""
    if not isinstance(segment, Stored) and segment.reader.is_text:
        return (window.data for window in segment.windows(reading))
    errors = errors_of(segment)
    return (
        _text_of_batch(text, render, errors) if isinstance(text, Batch) else text
        for text in segment.texts(reading)
    )


def errors_of(segment: Segment) -> str:
    return "strict" if isinstance(segment, Stored) else segment.reader.errors


def _text_of_batch(batch: Batch, render: Callable[[object], str], errors: str) -> bytes:
    try:
        return "\n".join([*batch.records, ""]).encode()
    except TypeError, UnicodeEncodeError:
        pass
    lines = []
    for index, record in enumerate(batch.records):
        try:
            lines.append(_encoded(record if isinstance(record, str) else render(record), errors))
        except RecordError as error:
            blame_record(error, batch.place(index), record)
    return b"\n".join([*lines, b""])


def words_of(record: object) -> str:
    """Return the text whose words are counted for a record or a field."""
    if isinstance(record, str):
        return record
    if record is None:
        return ""
    if isinstance(record, list):
        return "\n".join(map(words_of, record))
    if isinstance(record, bytes):
        return record.decode(errors="surrogateescape")
    if isinstance(record, Number):
        return str(record)
    if isinstance(record, dict):
        raise RecordError(f"name the --field that holds the text, one of {shorten(list(record))}")
    raise RecordError(f"word count takes text, not a {type(record).__name__}; try mr.count")


def _encoded(text: str, errors: str) -> bytes:
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", errors).encode()
    except UnicodeError:
        raise RecordError("the text is not valid Unicode; pass --errors replace") from None
