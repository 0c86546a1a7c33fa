"""The text of records, for the jobs that take bare text from any source."""

from collections.abc import Callable, Iterator
lazy from numbers import Number

from mapreduce.errors import RecordError, shorten
from mapreduce.inputs.reading import Batch, Reading
from mapreduce.inputs.segments import Segment, Stored
from mapreduce.storage.store import Bytes
lazy from mapreduce.inputs.formats.fields import DEEPEST, TooDeep
lazy from mapreduce.inputs.formats.swelling import admitted
lazy from mapreduce.kernels.formats.swelling import size_as_str


def texts_of(
    segment: Segment, reading: Reading, render: Callable[[object], str], decodes: bool = False
) -> Iterator[Bytes]:
    """Yield a segment as UTF-8, unchecked. `render` gives the text of a record that is no `str`.

    `decodes` says that the caller makes a `str` of each line.
    """
    if not isinstance(segment, Stored) and segment.reader.is_text:
        windows = segment.windows(reading)
        if decodes:
            windows = admitted(windows, size_as_str, reading.budget)
        return (window.data for window in windows)
    errors = errors_of(segment)
    return (
        _text_of_batch(text, render, errors) if isinstance(text, Batch) else text
        for text in segment.texts(reading)
    )


def errors_of(segment: Segment) -> str:
    return "strict" if isinstance(segment, Stored) else segment.reader.errors


def _text_of_batch(batch: Batch, render: Callable[[object], str], errors: str) -> bytes:
    text = _joined(batch, render, errors)
    batch.records.clear()  # two batches of a large record might not fit
    return text


def _joined(batch: Batch, render: Callable[[object], str], errors: str) -> bytes:
    try:
        return "\n".join([*batch.records, ""]).encode()
    except TypeError, UnicodeEncodeError:
        pass
    lines = []
    for index, record in enumerate(batch.records):
        try:
            text = record.decode(errors="surrogateescape") if isinstance(record, bytes) else record
            lines.append(_encoded(text if isinstance(text, str) else render(text), errors))
        except RecordError as error:
            batch.raise_at(error, index, record)
    return b"\n".join([*lines, b""])


def words_of(record: object, depth: int = 0) -> str:
    """Return the text whose words are counted for a record or a field."""
    if isinstance(record, str):
        return record
    if record is None:
        return ""
    if isinstance(record, list):
        if depth == DEEPEST:
            raise TooDeep
        return "\n".join([words_of(item, depth + 1) for item in record])
    if isinstance(record, bytes):
        return record.decode(errors="surrogateescape")
    if isinstance(record, Number):
        return str(record)
    if isinstance(record, dict):
        raise RecordError(f"name the --field that holds the text, one of {shorten(list(record))}")
    raise RecordError(f"word count takes text, not a {type(record).__name__}; try mr.count")


def _encoded(text: str, errors: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        pass
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", errors).encode()
    except UnicodeError:
        raise RecordError("the text is not valid Unicode; pass --errors replace") from None
