"""What the fuzzer runs: each function makes one case from a seed, and checks it against a model.

python -m checks.fuzz_targets TARGET SECONDS SEED SEED_FILE, with tests/ on the path
"""

import csv
import ctypes
import io
import os
import re
import struct
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count, groupby, pairwise
from pathlib import Path
from random import Random
from typing import Any

from jobs.test_wordcount import PATTERNS, PIECES, oracle
from shuffle.test_shuffle import read, spill, stably_sorted
from support import ranked, tiny_buffers

import mapreduce as mr
from mapreduce.kernels.codec import keys as codec
from mapreduce.kernels.combine.bucket_counter import BucketCounter
from mapreduce.kernels.combine.hash_combiner import HashCombiner
from mapreduce.kernels.combine.upper_bounds import Counters, Sieve, Totals
from mapreduce.kernels.formats.csv_columns import Cells
from mapreduce.kernels.formats.record_formats import RecordFormat, WordTsv
from mapreduce.kernels.formats.record_writer import RecordWriter
from mapreduce.kernels.shuffle.blocks import BlockReader, BlockWriter
from mapreduce.kernels.shuffle.buckets import BucketCollector, bucket_of
from mapreduce.kernels.text import tokenise
from mapreduce.kernels.text.edges import EdgeFinder
from mapreduce.kernels.text.words import WordCounter
from mapreduce.shuffle.ranges import choose_ranges
from mapreduce.workers.shipping.codec import codec_for
from mapreduce.workers.shipping.tokens import TokenTable

_PADDING = 16  # after a block's records
_EDGE_BYTES = [bytes([byte]) for byte in b"\0\1\2\x08\t\n\r\x0e\x1b\x1c !a\x7f\x80\xc2\xe2\xff"]


_EDGE_FINDERS = EdgeFinder, tokenise.EDGE_FINDER


def tokeniser(random: Random, folder: Path) -> None:
    for _ in range(10):
        _tokenise_any_bytes(random)
    _count_words(random, folder / "text")


def _tokenise_any_bytes(random: Random) -> None:
    windows, lines = [_noise(random) for _ in range(random.randrange(4))], random.random() < 0.3
    tokenise.EDGE_FINDER, tally = random.choice(_EDGE_FINDERS), _Tally()
    _feed(HashCombiner(1 << random.randrange(9, 18), tally.sink), windows, lines)
    pattern = rb"[^\r\n]+" if lines else rb"[^\t-\r\x1c- ]+"
    assert tally.counts() == Counter(re.findall(pattern, b"\n".join(windows))), windows


class _Tally:
    """Adds up the counts that a kernel passes to `sink`."""

    def __init__(self) -> None:
        self._text, form = io.BytesIO(), WordTsv(codec_for(TokenTable(True)))
        self.sink = RecordWriter(form, 4096, lambda chunk, _: self._text.write(chunk), None)

    def counts(self) -> Counter[bytes]:
        self.sink.flush()
        found: Counter[bytes] = Counter()
        for row in self._text.getvalue().split(b"\n")[:-1]:
            token, _, number = row.rpartition(b"\t")
            found[token] += int(number)
        return found


def _feed(combiner: HashCombiner, windows: list[bytes], lines: bool = True) -> None:
    counter = WordCounter(combiner, lines)
    for window in windows:
        counter.feed(_fenced(window))
    counter.finish()


def _count_words(random: Random, file: Path) -> None:
    data = "".join(random.choices(PIECES, k=_size(random, 9))).encode()
    data = _mutated(random, data) if random.random() < 0.3 else data
    shapes: list[dict[str, Any]] = [{}, {}, {"lines": True}, {"ngrams": random.randint(2, 4)}]
    options = random.choice([*shapes, {"pattern": random.choice(PATTERNS)}])
    options |= {"lower": random.random() < 0.3, "normalize": random.random() < 0.7}
    file.write_bytes(data)
    with (
        tiny_buffers(window=1 << random.randrange(5, 13), piece=4096, working=1 << 14),
        mr.wordcount(file, errors="replace", workers=0, scratch=file.parent, **options) as found,
    ):
        assert list(found) == oracle(data.decode("utf-8-sig", "replace"), **options), data


def top(random: Random, folder: Path) -> None:
    """The kernels that drop keys before the sort lose none that the result needs."""
    stems = [_noise(random, 9).translate(None, b"\r\n") for _ in range(4)]
    lines = [b"%b%d%b" % (random.choice(stems), _size(random, 12), stems[0]) for _ in range(600)]
    lines = random.choices(lines, [1 / n for n in range(1, 601)], k=_size(random, 13))
    _add_up_buckets(random, lines)
    _sieve(random, lines)
    _count_keys(random, folder)


def _add_up_buckets(random: Random, lines: list[bytes]) -> None:
    blocks: list[memoryview] = []
    capacity, load, block = (1 << random.randrange(7, 22) for _ in range(3))
    limit = max(map(len, lines), default=0) + 9  # with a count

    def spill(run: list[memoryview]) -> None:
        assert sorted(buckets := list(map(bucket_of, run))) == buckets
        blocks.extend(_fenced(bytes(one)) for one in run)

    collector = BucketCollector(capacity, load, limit, block, spill)
    _feed(HashCombiner(1 << random.randrange(9, 18), collector), [b"\n".join(lines)])
    collector.flush()
    floor, size, tally = _size(random, 3), _size(random, 7), _Tally()
    counter = BucketCounter(1 << random.randrange(9, 18), tally.sink, floor, size)
    for _, bucket in groupby(sorted(blocks, key=bucket_of), bucket_of):
        for one in bucket:
            counter.add_block(one)
        counter.end_bucket()
    found, counts = tally.counts(), Counter(lines)
    frequent = [pair for pair in ranked(counts) if pair[1] > floor]
    assert found.items() <= counts.items(), lines
    assert found.items() >= set(frequent[: size or None]), lines
    assert sum(n > floor for n in found.values()) + counter.outranked == len(frequent), lines


def _sieve(random: Random, lines: list[bytes]) -> None:
    size, least, tally = 1 + _size(random, 12), _size(random, 6), _Tally()
    tasks = {Counters(size): b"\n".join(lines[task::2]) for task in range(2)}
    for counters, text in tasks.items():
        _feed(counters, [text])
    totals = Totals(size, [_fenced(bytes(counters.view())) for counters in tasks])
    assert totals.total() == len(lines), lines
    combiner = HashCombiner(1 << random.randrange(9, 18), tally.sink)
    _feed(Sieve(combiner, totals.bitmap(least), size), [b"\n".join(lines)])
    found, counts = tally.counts(), Counter(lines)
    assert found.items() <= counts.items(), lines
    assert all(key in found for key, number in counts.items() if number >= least), lines


def _count_keys(random: Random, folder: Path) -> None:
    """Whole jobs add the run files, their merges, and keys that keep the form that they had."""
    make, size = _key_maker(random), _size(random, 5)
    items = random.choices([make() for _ in range(30)], k=_size(random, 8))
    sizes = {"working": 1 << random.randrange(10, 20), "uncompressed": random.choice([0, 1 << 30])}
    with (
        tiny_buffers(**sizes),
        mr.count(mr.items(items), lambda key: [key], top=size, workers=0, scratch=folder) as found,
    ):
        assert list(found) == ranked(Counter(items))[:size], items


def keys(random: Random, _folder: Path) -> None:
    for _ in range(10):
        make = _key_maker(random)
        one, other = make(), make()
        left, right = codec.encode(one), codec.encode(other)
        assert codec.decode(left) == one, one
        assert (left == right, left < right) == (one == other, one < other), (one, other)
        assert codec.group_of(left + right) == left, (one, other)
        # The bounds of key ranges are keys that may be cut anywhere.
        start = left[: random.randrange(len(left))]
        assert codec.group_of(start) == start, start
        damaged = _mutated(random, left)
        assert damaged.startswith(codec.group_of(damaged)), damaged
        _store_values([one, [other, {other: one}], other][: random.randint(1, 3)])


def _store_values(values: list[Any]) -> None:
    """Keys are also kept as values, in the chunks of a result, which have no padding."""
    form, found = RecordFormat(codec_for(TokenTable(True))), list[Any]()
    part = RecordWriter(
        form, 64, lambda chunk, _: found.extend(form.read(_fenced(bytes(chunk)))), None
    )
    for value in values:
        part.write(value)
    part.flush()
    assert repr(found) == repr(values), values


def _key_maker(random: Random, depth: int = 0) -> Callable[[], Any]:
    """Return a maker of keys that Python can compare, and that often nearly tie."""
    if depth < 4 and random.random() < 0.3:
        makers = [_key_maker(random, depth + 1) for _ in range(random.randrange(4))]
        return lambda: tuple(make() for make in makers[: random.randrange(6)])
    power = random.choice([1, -1]) << random.choice([_size(random, 7), _size(random, 11)])
    stem, zone = _noise(random), random.choice([None, UTC])
    return random.choice(
        [
            lambda: _number_near(random, power),
            lambda: stem + _noise(random, 2),
            lambda: (stem + _noise(random, 2)).decode(errors="surrogateescape"),
            lambda: date.min + timedelta(_size(random, 21)),
            lambda: datetime(1970, 1, 1, tzinfo=zone) - timedelta(0, 0, _size(random, 55)),
        ]
    )


def _number_near(random: Random, power: int) -> float:
    whole = power + random.randint(-2, 2)
    (any_float,) = struct.unpack("d", random.randbytes(8))
    numbers = [whole, any_float if any_float == any_float else -0.0, True]
    with suppress(OverflowError):
        numbers += [float(whole), whole + random.random()]
    chosen: float = random.choice(numbers)
    return chosen


def runs(random: Random, folder: Path) -> None:
    """A run file gives its very records, or, only if it is damaged, an error."""
    stems = [_noise(random).translate(None, b"\t\n") for _ in range(5)]
    texts = [b"".join(random.choices(stems, k=2)) for _ in range(1 + _size(random, 7))]
    sizes = 1 << random.randrange(8, 18), 1 << random.randrange(14)
    written = spill(texts, folder, *sizes, compress=random.random() < 0.5)
    file = Path(written[0].path)
    clean = file.read_bytes()
    for data in (clean, _mutated(random, clean), _mutated(random, clean)):
        file.write_bytes(data)
        try:
            ranges = choose_ranges(written, random.randint(1, 5), bytes)
            assert [pair for part in ranges for pair in read(part)] == stably_sorted(texts)
        except mr.Error as error:
            assert data != clean and str(file) in str(error), error
    file.unlink()
    # Even nonsense that has passed its checksum must not be read beyond its end.
    for block in (_noise(random), _mutated(random, clean[16:])):
        reader = BlockReader(iter([_fenced(block + bytes(_PADDING))]), stems[0], None)
        with suppress(mr.Error):
            reader.into(BlockWriter(64, lambda *_: None))


def csv_cells(random: Random, _folder: Path) -> None:
    """Any text that the kernel accepts has the cells that Python finds, and the same numbers."""
    for _ in range(20):
        width, delimiter, has_quotes = (
            random.randint(1, 4),
            random.choice(",\t.1e"),
            _size(random, 4),
        )
        rows = [[_cell(random) for _ in range(width)] for _ in range(_size(random, 5))]
        text = io.StringIO()
        ending = random.choice(["\n", "\r\n", "\r"])
        csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
        data = clean = text.getvalue().encode()
        data = random.choice([data, data.removesuffix(ending.encode()), _mutated(random, data)])
        cells = Cells(width, delimiter, has_quotes > 0, True)
        if cells.split(window := _fenced(data)):
            _check_cells(cells, window, delimiter, has_quotes > 0)
        else:
            assert data != clean or not has_quotes, data


def _cell(random: Random) -> str:
    digits = str(_size(random, 70)).zfill(_size(random, 3))
    point, sign = random.randint(0, len(digits)), random.choice(["", "-"])
    odd = "".join(random.choices('-+.e_ 019,"\r\né\0/:', k=_size(random, 3)))
    any_float = repr(struct.unpack("d", random.randbytes(8))[0])
    return random.choice(
        [sign + digits, f"{sign}{digits[:point]}.{digits[point:]}", odd, any_float]
    )


def _check_cells(cells: Cells, window: memoryview, delimiter: str, has_quotes: bool) -> None:
    quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    lines = io.StringIO(str(window, "utf-8"), newline="")
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True)
    found = [(row, reader.line_num) for row in reader]
    starts = [0, *(end for _, end in found)]
    kept = {
        start: row
        for start, (row, _) in zip(starts, found, strict=False)
        if any(row) or len(row) == cells.width == 1
    }
    assert cells.positions(window) == list(kept), bytes(window)
    assert (cells.rows, cells.empty_rows) == (len(kept), len(found) - len(kept)), bytes(window)
    assert all(len(row) == cells.width for row in kept.values()), bytes(window)
    for index, column in enumerate(zip(*kept.values(), strict=True)):
        assert cells.strings(index) == list(column), column
        assert cells.lines(index) == "".join(f"{cell}\n" for cell in column).encode(), column
        _, offsets, text = cells.string_buffers(index)
        bounds = pairwise(memoryview(offsets).cast("i"))
        assert tuple(text[start:end].decode() for start, end in bounds) == column, column
        _check_numbers(cells, index, column, int)
        _check_numbers(cells, index, column, float)


def _check_numbers(cells: Cells, index: int, column: tuple[str, ...], kind: type) -> None:
    def convert(cell: str) -> Any:
        with suppress(ValueError):
            return kind(cell) if kind is float or abs(int(cell)) < 1 << 63 else None

    expected = repr(list(map(convert, column)))
    assert repr(cells.numbers(index, kind is float, convert)) == expected, column
    bitmap, values = cells.number_buffers(index, kind is float, convert)
    present = int.from_bytes(bitmap, "little") if bitmap else -1
    numbers = enumerate(memoryview(values).cast("d" if kind is float else "q"))
    assert repr([n if present >> row & 1 else None for row, n in numbers]) == expected, column


def _size(random: Random, bits: int) -> int:
    return random.getrandbits(random.randint(0, bits))


def _noise(random: Random, bits: int = 11) -> bytes:
    size = _size(random, bits)
    if random.random() < 0.2:
        return random.randbytes(size)
    weights = [random.random() ** 8 for _ in _EDGE_BYTES]
    return b"".join(random.choices(_EDGE_BYTES, weights, k=size))


def _mutated(random: Random, data: bytes) -> bytes:
    """Return `data` with a few ranges overwritten, replaced, repeated or cut off."""
    for _ in range(random.randint(1, 3)):
        start, size = random.randint(0, len(data)), _size(random, 6)
        head, tail = data[:start], data[start + size :]
        middle = random.choice([random.randbytes(size), _noise(random, 6), head[-size:]])
        data = head + middle + tail if random.random() < 0.9 else head
    return data


def _fenced(data: bytes) -> memoryview:
    """Return a copy with no spare byte after it, which a `bytes` would have."""
    return memoryview((ctypes.c_ubyte * len(data)).from_buffer_copy(data)).cast("B")


TARGETS = {target.__name__: target for target in (tokeniser, top, keys, runs, csv_cells)}

if __name__ == "__main__":
    name, seconds, first_seed, seed_file = sys.argv[1:]
    deadline = time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory(dir=".") as place, open(seed_file, "wb") as note:
        for seed in count(int(first_seed)):
            os.pwrite(note.fileno(), b"%d" % seed, 0)  # a finding ends the process at once
            TARGETS[name](Random(seed), Path(place).resolve())
            if time.monotonic() > deadline:
                break
