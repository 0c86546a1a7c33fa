"""`mr.random` gives the same numbers however a job is cut up."""

import gzip
import json
import statistics

import pyarrow
import pytest
from pyarrow import parquet

import mapreduce as mr
from tests.support import run_mr, tiny_buffers

ROWS = [f"é{'x' * (number % 7)}" for number in range(300)]
TEXT = "\ufeff" + "".join(row + ("\n", "\r\n", "\r")[len(row) % 3] for row in ROWS)


def draw(_):
    yield mr.random(), mr.random()


def written(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def table(folder):
    parquet.write_table(pyarrow.table({"a": ROWS}), folder / "a.parquet", row_group_size=70)
    return mr.parquet(folder / "a.parquet")


CSV = "a,b\n" + "".join(f'"{row}\n",1\n\n' for row in ROWS)
JSONL = "".join(json.dumps(row) + "\n" * (1 + (n % 50 == 0)) for n, row in enumerate(ROWS))
SOURCES = {
    "text": lambda folder: written(folder / "a.txt", TEXT),
    "gzip": lambda folder: written(folder / "a.gz", TEXT),
    "csv": lambda folder: mr.csv(written(folder / "a.csv", CSV)),
    "csv.gz": lambda folder: mr.csv(written(folder / "a.csv.gz", CSV)),
    "jsonl": lambda folder: mr.jsonl(written(folder / "a.jsonl", JSONL)),
    "parquet": table,
    "files": lambda folder: mr.files([written(folder / f"{n}", "x") for n in range(20)]),
    "items": lambda _: mr.items(ROWS),
    "result": lambda _: mr.run(mr.items(ROWS), workers=0),
    "one file twice": lambda folder: [written(folder / "a.txt", TEXT)] * 2,
    "two inputs": lambda _: [mr.items(ROWS)] * 2,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_mappers_draws_depend_on_the_place_alone(kind, tmp_path):
    expected = list(mr.run(SOURCES[kind](tmp_path), draw, workers=0))
    assert len({number for pair in expected for number in pair}) == 2 * len(expected) >= 40
    (moved := tmp_path / "moved").mkdir()
    with tiny_buffers():
        assert list(mr.run(SOURCES[kind](moved), draw, workers=2)) == expected


def test_a_pipe_draws_as_its_file_does(tmp_path):
    job = written(tmp_path / "job.py", "import mapreduce as mr\nmapper = lambda _: [mr.random()]")
    piped = run_mr("run", job, "-", "--seed", 7, stdin=TEXT.encode())
    expected = mr.run(written(tmp_path / "a.txt", TEXT), draw, seed=7, workers=0)
    assert list(map(float, piped.stdout.split())) == [first for first, _ in expected]


def test_draws_are_uniform_and_independent():
    def drawn(seed):
        return zip(*mr.run(mr.items(range(10_000)), draw, seed=seed, workers=0), strict=True)

    (first, second), (reseeded, _) = drawn(0), drawn(1)
    assert min(first) >= 0
    assert max(first) < 1
    tenths = [number / 10 for number in range(1, 10)]
    assert statistics.quantiles(first, n=10) == pytest.approx(tenths, abs=0.02)
    for other in second, reseeded, first[1:] + first[:1]:
        assert abs(statistics.correlation(first, other)) < 0.04


def test_every_kind_of_mapper_draws_alike():
    source = mr.items(ROWS)
    expected = sorted((first, 1) for first, _ in mr.run(source, draw, workers=0))
    assert list(mr.count(source, lambda _: mr.random(), workers=0)) == expected
    assert list(mr.run(source, lambda _: [(mr.random(), 1)], combiner=sum, workers=0)) == expected


def test_a_reducers_draws_depend_on_the_key_alone():
    def drawn(keys, **options):
        pairs = mr.items([(key, 1) for key in keys])
        return dict(mr.run(pairs, None, lambda key, _: [(key, mr.random())], **options))

    expected = drawn([*range(100), *ROWS], workers=0)
    assert len(set(expected.values())) == 107
    with tiny_buffers():
        some = drawn([5.0, *ROWS], workers=2, sort_values=True)
    assert some.items() < expected.items()


def test_computes_draws_depend_on_the_key_and_the_superstep():
    def compute(vertex, _):
        vertex.value.append(mr.random())

    graph = mr.items([(key, [], []) for key in range(50)])
    expected = dict(mr.supersteps(graph, compute, max_steps=3, workers=0))
    assert len({number for numbers in expected.values() for number in numbers}) == 150
    with tiny_buffers():
        assert dict(mr.supersteps(graph, compute, max_steps=3, workers=2)) == expected


@pytest.mark.parametrize("role", ["combiner", "sort_values", "setup"])
def test_other_functions_may_not_draw(role):
    options = {role: lambda *_: mr.random(), "workers": 0}
    with tiny_buffers(), pytest.raises(mr.Error, match="works only in a mapper, a reducer"):
        mr.run(mr.items(ROWS), lambda row: [(row, 1)], lambda *_: [], **options)


@pytest.mark.parametrize("how", ["batches", "arrow"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_mapper_of_batches_may_not_draw_but_its_reducer_may(kind, how, tmp_path):
    source = getattr(SOURCES[kind](tmp_path), how)()
    with pytest.raises(mr.Error, match="draw in a mapper of single records"):
        mr.run(source, draw, workers=0)
    by_batch, by_row = (
        list(mr.run(records, lambda _: [(0, 0)], lambda *_: [mr.random()], workers=0))
        for records in (source, mr.items([0]))
    )
    assert by_batch == by_row


def test_a_sources_generator_may_not_draw():
    with pytest.raises(mr.Error, match="works only in a mapper, a reducer"):
        mr.run(mr.items(mr.random() for _ in ROWS), workers=0)


def test_a_mapper_can_be_tried_outside_a_job():
    first, second = next(draw("line"))
    assert 0 <= first != second < 1
