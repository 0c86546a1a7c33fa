"""The rules of `mr.run` and `mr.count`, their errors, and their results."""

import gc
import heapq
import itertools
import json
import operator
import statistics
import threading
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_python, tiny_buffers

import mapreduce as mr
from mapreduce.shuffle.pieces import chunks_of


def run(records, *functions, **options):
    return mr.run(mr.items(records), *functions, **{"workers": 0} | options)


def failure(job, *arguments, **options):
    with pytest.raises(mr.Error) as caught:
        job(*arguments, **options)
    return str(caught.value)


@pytest.fixture
def numbers(tmp_path):
    path = tmp_path / "numbers.txt"
    path.write_text("".join(f"{number}\n" for number in range(1, 501)))
    return path


@pytest.mark.parametrize("wrap", [list, set, iter, deque, lambda pairs: dict(pairs).items()])
def test_functions_may_return_their_records(wrap):
    found = run(
        "aba",
        lambda letter: wrap([(letter, 1)]) if letter == "a" else None,
        lambda key, values: wrap([(key, sum(values))]),
    )
    assert list(found) == [("a", 2)]


@pytest.mark.parametrize("bare", [("a", 1), "ab", b"ab", {"a": 1}, 0, 1.5, False, np.zeros(2)])
def test_returning_a_bare_record_shows_the_fix(bare):
    for role, functions in {
        "mapper": [lambda _: bare],
        "reducer": [lambda _: [(0, 0)], lambda *_: bare],
    }.items():
        message = failure(run, [0], *functions)
        assert f"the {role} returned a bare {type(bare).__name__}" in message
        assert "yield it" in message


@pytest.mark.parametrize("pair", ["ab", (1,), (1, 2, 3), {1: 2, 3: 4}, {1, 2}, None])
def test_a_pair_is_a_tuple_or_list_of_two(pair):
    assert list(run([[1, 2]], lambda pair: [pair], combiner=sum)) == [(1, 2)]
    assert "yield key, value" in failure(run, [0], lambda _: [pair], combiner=sum)


@pytest.mark.parametrize("key", [[1], {}, frozenset(), Fraction(1, 3), 1j, np.zeros((1, 1))])
def test_other_keys_are_refused_by_type(key):
    name = f"a {type(key).__name__} cannot be a key"
    assert name in failure(run, [(key, 1)], combiner=sum)
    assert name in failure(run, [((1, key), 1)], combiner=sum)
    assert name in failure(run, [(1, key)], None, lambda *_: None, sort_values=True)


def test_values_are_taken_as_they_are_at_the_yield():
    def mapper(_):
        plain, pickled = [], set()
        for number in range(2):
            plain.append(number)
            pickled.add(number)
            yield from [("key", plain), ("key", pickled)]

    assert list(run([0], mapper, lambda _, values: values)) == [[0], {0}, [0, 1], {0, 1}]


def test_a_reducer_may_stop_early():
    with tiny_buffers():
        found = run([(n % 3, n) for n in range(900)], None, lambda _, values: islice(values, 2))
    assert list(found) == [0, 3, 1, 4, 2, 5]


def test_values_do_not_outlive_their_key():
    kept = []

    def reducer(_, values):
        kept.append(values)
        return list(kept[0])

    assert "list(values)" in failure(run, [(1, 1), (2, 2)], None, reducer)


def test_values_may_be_read_in_steps():
    def reducer(key, values):
        yield next(values)
        if key == 0:
            yield from heapq.nlargest(9, values)
        else:
            values = iter(values)
            yield from iter(lambda: list(itertools.islice(values, 2)), [])

    pairs = [(key, number) for key in (0, 1) for number in range(4)]
    assert list(run(pairs, None, reducer)) == [0, 3, 2, 1, 0, [1, 2], [3]]


@pytest.mark.parametrize("combiner", [min, max])
@pytest.mark.parametrize("count", [40, 70_000])  # in one batch, and in several
def test_a_nan_hides_no_value_from_min_or_max(combiner, count):
    values = [float("nan")] * count
    values[0], values[-3], values[-2] = 0.0, -1.0, 1.0
    pairs = [(0, value) for value in values] + [(1, float("nan")), (1, 1.0)]
    found = mr.run(mr.items(pairs), combiner=combiner, workers=0)
    assert repr(list(found)) == f"[(0, {combiner(values)}), (1, nan)]"


def test_a_reducer_after_a_combiner_gets_one_value():
    found = run([(0, 1)] * 9, None, lambda _, values: [list(values)], combiner=sum)
    assert list(found) == [[9]]


def test_map_only_keeps_the_input_order(numbers):
    with tiny_buffers():
        found = mr.run(numbers, lambda line: [int(line), line], workers=3)
    assert list(found) == [one for number in range(1, 501) for one in (number, str(number))]
    assert found.stats["map_tasks"] > 3
    assert found.stats["shuffle_bytes"] == found.stats["reduce_tasks"] == 0


def test_the_first_inputs_values_come_first(numbers):
    inputs = [(numbers, lambda line: [(0, line)]), (mr.items([(0, "last")]), None)]
    with tiny_buffers():
        found = mr.run(inputs, reducer=lambda _, values: values, workers=2)
    assert list(found) == [*numbers.read_text().split(), "last"]


def test_several_sources_may_share_a_mapper(numbers):
    found = mr.run([mr.items("7"), numbers], lambda text: [int(text)], workers=0)
    assert list(found) == [7, *range(1, 501)]
    assert list(mr.count([mr.items("7"), numbers], int, top=1, workers=0)) == [(7, 2)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a", "a", None], {"a": 2, None: 1}),
        ({"a"}, {"a": 1}),
        (iter("aa"), {"a": 2}),
        (None, {}),
        ("ab", {"ab": 1}),
        ("", {"": 1}),
        (("a", "b"), {("a", "b"): 1}),
        (0, {0: 1}),
    ],
)
def test_what_count_takes_for_keys(given, expected):
    assert dict(mr.count(mr.items([0]), lambda _: given, workers=0)) == expected


@pytest.mark.parametrize("workers", [0, 2])
def test_counters_and_input_path(numbers, workers):
    def mapper(line):
        mr.counter("lines")
        mr.counter("halves", np.float32(0.5))
        thread = threading.Thread(target=mr.counter, args=("threads", -1))
        if line == "1":
            thread.start()
            thread.join()
        yield mr.input_path(), 1

    def reducer(path, values):
        mr.counter("files")
        yield path, sum(values)

    found = mr.run(numbers, mapper, reducer, workers=workers)
    assert list(found) == [(str(numbers), 500)]
    assert found.counters == {"files": 1, "halves": 250, "lines": 500, "threads": -1}
    assert found.counters["never added to"] == 0


def test_context_out_of_place():
    mr.counter("outside a job")
    assert "inside a mapper" in failure(mr.input_path)
    assert "come from files" in failure(run, [0], lambda _: [mr.input_path()])
    assert "must be a number" in failure(run, [0], lambda _: mr.counter("name", "1"))
    assert "must be a str" in failure(run, [0], lambda _: mr.counter(1))


def test_items_are_read_lazily():
    numbers = count()
    source = mr.items(numbers)
    assert next(numbers) == 0
    assert "ZeroDivision" in failure(mr.run, source, lambda n: [1 / max(9 - n, 0)], workers=2)
    assert next(numbers) < 1000


def test_an_error_in_the_items_names_the_record():
    message = failure(run, (1 / number for number in (2, 1, 0)))
    assert "record 3 of mr.items" in message
    assert "ZeroDivisionError" in message


@pytest.mark.parametrize("workers", [0, 2])
def test_a_mappers_error_shows_only_the_users_frames(numbers, workers, tmp_path):
    def parse(line):
        return 1 / (int(line) - 444)

    def mapper(line):
        if line == "444":
            with open(tmp_path / "tries", "a") as tries:
                tries.write("x")
        yield parse(line)

    message = failure(mr.run, numbers, mapper, workers=workers)
    assert f"{numbers}, line 444\nrecord: '444'" in message
    assert message.count('File "') == message.count(f'File "{__file__}"') == 2
    assert "1 / (int(line) - 444)" in message
    assert message.endswith("ZeroDivisionError: division by zero")
    assert (tmp_path / "tries").read_text() == "x"


def test_the_record_in_an_error_is_short():
    message = failure(run, [0, ["x" * 10**5] * 50], lambda record: [record + 1])
    assert "record 2\nrecord: ['xxx" in message
    assert len(message) < 900


@pytest.mark.parametrize("role", ["reducer", "combiner"])
def test_later_errors_name_the_key(role):
    message = failure(run, [(("k", 1.0), 0)] * 2, **{role: lambda *_: 1 / 0})
    assert "at key ('k', 1.0)\n" in message
    assert "ZeroDivisionError" in message


def test_exceptions_that_do_not_unpickle():
    class Needy(Exception):
        def __init__(self, first, second):
            super().__init__(f"needs {first} and {second}")
            self.lock = threading.Lock()

    class Unprintable(Exception):
        def __str__(self):
            raise TypeError

    for make, shown in [
        (lambda: Needy(1, 2), "needs 1 and 2"),
        (Unprintable, "Unprintable"),
        (lambda: SystemExit(0), "SystemExit: 0"),
        (StopIteration, "StopIteration"),
    ]:

        def mapper(_, make=make):
            raise make()

        for workers in (0, 1):
            message = failure(run, ["record"], mapper, workers=workers)
            assert "your code failed at record 1" in message
            assert shown in message


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"combiner": lambda key, values: 0}, "combiner(values)"),
        ({"combiner": operator.add}, "combiner(values)"),
        ({"combiner": sum, "mapper": lambda _: [(0, "1")]}, "sum adds numbers"),
        ({"mapper": lambda record: [str(record)["column"]]}, "mr.csv"),
        ({"reducer": sum}, "as combiner="),
        ({"combiner": lambda values: (yield 0)}, "a combiner returns"),
        ({"reducer": lambda key, values: [len(values)]}, "list(values)"),
        ({"reducer": lambda key, values: [sum(values), len(list(values))]}, "has been read"),
        ({"reducer": lambda key, values: [values[0]]}, "list(values)"),
        ({"reducer": lambda key, values: [(key, values)]}, "list(values)"),
        ({"reducer": lambda key, values: [count()]}, "cannot be pickled"),
        ({"reducer": "sum"}, "reducer must be a function"),
        ({"sort_values": True}, "there is none"),
        ({"worker": 2}, "no setting is named worker"),
        ({"setup": lambda: 1 / 0}, "failed at setup"),
    ],
)
def test_slips_come_with_their_remedy(options, remedy):
    assert remedy in failure(run, [(0, 0)], **options)


@pytest.mark.parametrize("combiner", [list, set, Counter, statistics.mean, np.mean, np.median])
def test_combiners_that_would_give_wrong_answers_are_refused(combiner):
    message = f"{combiner.__name__} cannot be a combiner"
    assert message in failure(run, [], combiner=combiner)
    assert message in failure(mr.supersteps, mr.items([]), print, combiner=combiner)


def test_misplaced_arguments(numbers):
    assert "mr.items" in failure(mr.run, [1, 2])
    assert "reducer=" in failure(mr.run, [(numbers, str)], str)
    assert "(source, mapper)" in failure(mr.run, [(numbers, str), numbers])
    assert "keys must be a function" in failure(mr.count, numbers, None)


def test_an_unpicklable_function_fails_even_with_no_input():
    numbers = count()
    message = failure(run, [], lambda _: [numbers], workers=1)
    assert "the variable numbers" in message and "cannot be pickled" in message
    assert "setup" in message


def test_jobs_from_threads():
    def total(factor):
        def mapper(number):
            mr.counter("factor", factor)
            yield 0, number * factor

        found = run(range(100), mapper, combiner=sum, workers=factor % 2)
        return list(found), found.counters

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(total, range(1, 7)))
    assert found == [([(0, 4950 * n)], {"factor": 100 * n}) for n in range(1, 7)]


@pytest.mark.parametrize(("outer", "inner"), [(0, 0), (1, 0), (1, 1)])
def test_a_job_inside_a_mapper(outer, inner):
    def mapper(text):
        counts = mr.count(mr.items(text), lambda c: mr.counter("inner") or c, workers=inner)
        mr.counter("outer")
        yield from counts

    found = run(["aab", "b"], mapper, combiner=sum, workers=outer)
    assert (dict(found), found.counters) == ({"a": 2, "b": 2}, {"outer": 2})


def test_a_result_can_be_read_again_and_chained():
    with tiny_buffers():
        squares = run(range(300), lambda n: [(n, n * n)])
        assert len(squares) == 300
        assert list(zip(squares, squares, strict=True))[-1] == ((299, 299**2),) * 2
        assert dict(squares) == {n: n * n for n in range(300)}
        assert list(mr.run(squares, combiner=max, workers=2)) == list(squares)
    assert squares.stats.keys() >= {
        *("input_bytes", "output_records", "map_tasks", "reduce_tasks", "spills"),
        *("shuffle_bytes", "retries", "peak_memory", "seconds", "counters"),
    }


def test_an_empty_result(tmp_path):
    nothing = run([], combiner=sum)
    assert (list(nothing), len(nothing), repr(nothing)) == ([], 0, "<Result of 0 records>")
    assert list(mr.run(nothing, workers=0)) == []
    nothing.save(tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b""


def test_a_result_shows_its_first_rows():
    found = run([("<b>", number) for number in range(1000)])
    assert repr(found).startswith("<Result of 1,000 records\n  ('<b>', 0)\n")
    assert repr(found).endswith("('<b>', 9)\n  ...>")
    assert found._repr_html_().count("&lt;b&gt;") == 10


def test_save_writes_what_output_would(tmp_path):
    records = ["a\tline", ("a\tb\\", (1, None), [2.5, "\n"]), {"k": True}]
    for name, expected in {
        "tsv": 'a\tline\na\\tb\\\\\t1\t\t[2.5, "\\\\n"]\n{"k": true}\n',
        "jsonl": "".join(json.dumps(record) + "\n" for record in records),
    }.items():
        direct, saved = tmp_path / f"direct.{name}", tmp_path / f"saved.{name}"
        found = run(records, output=direct)
        found.save(saved)
        assert direct.read_text() == saved.read_text() == expected
        assert list(found) == records


@given(
    st.lists(
        st.recursive(
            st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
            lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
            max_leaves=5,
        ),
        max_size=3,
    )
)
def test_jsonl_is_what_the_json_module_writes(tmp_path, records):
    run(records, output=tmp_path / "out.jsonl")
    expected = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    assert (tmp_path / "out.jsonl").read_bytes() == expected.encode()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_results_files_go_when_it_is_closed(tmp_path):
    with tiny_buffers(), run(range(999), scratch=tmp_path) as found:
        begun = iter(found)
        assert next(begun) == 0
        assert files_in(tmp_path)
    assert not files_in(tmp_path)
    found.close()
    assert repr(found) == "<Result of 999 records, closed>"
    for use in (list, mr.run, lambda result: result.save(tmp_path / "out"), lambda _: list(begun)):
        assert "closed" in failure(use, found)


def test_a_results_files_last_as_long_as_an_iterator(tmp_path):
    records = iter(run(range(9), scratch=tmp_path))
    gc.collect()
    assert list(records) == list(range(9))
    assert not files_in(tmp_path)


def test_a_result_cannot_go_to_workers():
    table = run([(1, 2)])
    assert "dict(result)" in failure(run, [1], lambda key: [dict(table)[key]], workers=1)


def test_sums_of_numpy_integers_do_not_wrap():
    pairs = [("a", np.uint8(200)), ("b", np.uint64(2**64 - 1)), ("c", np.True_), ("d", True)] * 3
    totals = dict(mr.run(mr.items(pairs), combiner=sum, workers=0))
    assert totals == {"a": 600, "b": 3 * (2**64 - 1), "c": 3, "d": 3}
    assert set(map(type, totals.values())) == {int}


@pytest.mark.parametrize("value", [5, 300, -1, 2**40, 0.5, "text", b"bytes", None, (1, 300)])
def test_a_value_is_read_without_a_look_past_its_end(value):
    result = run([value])
    (chunk,) = chunks_of(result._outcome.pieces)
    code = f"""if True:
        import ctypes, mmap
        from mapreduce.kernels.codec.values import Codec
        page, chunk = mmap.PAGESIZE, {bytes(chunk)!r}
        pages = mmap.mmap(-1, 2 * page)
        pages[page - len(chunk) : page] = chunk
        guard = ctypes.byref(ctypes.c_char.from_buffer(pages, page))
        assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(page), 0) == 0
        print(Codec(None, None).read_all(memoryview(pages)[page - len(chunk) : page]))
    """
    assert run_python("-c", code).stdout.decode() == f"{list(result)}\n"
