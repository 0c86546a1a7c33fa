"""The collector, run files, the merge and key ranges, on plain bytes."""

from contextlib import ExitStack
from operator import itemgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

from mapreduce import Error
from mapreduce.engine import sizing
from mapreduce.kernels.formats.command_lines import collect_lines, lines_of
from mapreduce.kernels.shuffle.collector import Collector
from mapreduce.resources import budget
from mapreduce.resources.sizes import GIB, MIB
from mapreduce.shuffle.blocks import BlockFile
from mapreduce.shuffle.ranges import all_keys, choose_ranges, merge_groups
from mapreduce.shuffle.runs import write_run

BUDGET = budget.divide(GIB, 2)._replace(**TINY)
parts = st.sampled_from([b"\0", b"a", b"b", b"\xff", b"sevenby", b"shared" * 9, b"y" * 600])
keys = st.lists(parts, max_size=5).map(b"".join)


def spill(keys, folder, capacity=2000, block=32, compress=False):
    """Return the runs of records whose values are their positions."""
    runs = []
    with ExitStack() as stack:
        file = stack.enter_context(BlockFile(str(folder), compress))
        sink = Collector(
            capacity, capacity, MIB, lambda load, _: runs.extend(write_run(load, file, block))
        )
        collect_lines(b"".join(b"%s\t%d\n" % (key, i) for i, key in enumerate(keys)), 1, sink)
        sink.flush()
    return runs


def read(key_range):
    text = b"".join(map(bytes, lines_of(key_range.merge(BUDGET, lambda _: None), 100)))
    pairs = (line.split(b"\t") for line in text.split(b"\n")[:-1])
    return [(key, int(value)) for key, value in pairs]


def stably_sorted(keys):
    return sorted(((key, i) for i, key in enumerate(keys)), key=itemgetter(0))


@given(st.lists(keys, max_size=300), st.integers(100, 100_000), st.integers(1, 9), st.booleans())
def test_ranges_concatenate_into_a_stable_sort(tmp_path, keys, capacity, count, compress):
    ranges = choose_ranges(spill(keys, tmp_path, capacity, compress=compress), count, bytes)
    assert len(ranges) <= count
    assert [pair for key_range in ranges for pair in read(key_range)] == stably_sorted(keys)


def test_loads_grow_as_the_spills_add_up():
    sizes = []
    sink = Collector(MIB, 100, MIB, lambda _, size: sizes.append(size))
    collect_lines(b"12345678\n" * 100_000, 1, sink)
    sink.flush()
    assert sum(sizes) == 10 * 100_000
    assert sizes[0] == 110
    assert len(sizes) < 100


@pytest.mark.parametrize("shared", [0, 5, 7, 40])
def test_a_large_sort_with_a_thinned_index(tmp_path, shared):
    keys = [b"p" * shared + b"%x" % (i * 2654435761 % 50_021) for i in range(100_000)]
    (run,) = runs = spill(keys, tmp_path, 20 * MIB)
    ranges = choose_ranges(runs, 4, bytes)
    assert len(run.read_index().keys) <= 4096
    assert [pair for key_range in ranges for pair in read(key_range)] == stably_sorted(keys)
    assert all(20_000 < len(read(key_range)) < 30_000 for key_range in ranges)


def test_a_hot_key_gets_a_range_of_its_own(tmp_path):
    keys = [b"%04d" % (500 if i % 2 else i // 2) for i in range(2000)]
    ranges = choose_ranges(spill(keys, tmp_path, 20_000), 8, bytes)
    (hot,) = (pairs for pairs in map(read, ranges) if (b"0500", 1) in pairs)
    assert len({key for key, _ in hot}) < 10


def test_damage_to_any_byte_is_found(tmp_path):
    (run,) = spill([b"key%d" % i for i in range(20)], tmp_path)
    path = tmp_path / run.path
    clean = path.read_bytes()
    for at in range(len(clean)):
        for damaged in (clean[:at], clean[:at] + bytes([clean[at] ^ 0x10]) + clean[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(Error, match="damaged"):
                read(all_keys([run]))
                run.read_index()


def test_merge_groups_keep_order_and_always_make_progress(tmp_path):
    runs = spill([b"y" * 3000] * 7, tmp_path)
    groups = merge_groups(runs, BUDGET)
    assert [run for group in groups for run in group.runs] == runs
    assert [len(group.runs) for group in groups] == [2, 2, 2, 1]


@given(st.integers(128 * MIB, 1024 * GIB), st.integers(1, 256))
def test_budgets_add_up(total, workers):
    shares = budget.divide(total, workers)
    assert 1 <= shares.workers <= workers
    assert shares.working >= 2 * shares.record
    assert shares.workers * (shares.working + budget.INTERPRETER + 3 * shares.record) < total
    assert total < 512 * MIB or shares.record >= 16 * MIB
    assert sizing.range_count(total, shares) % shares.workers == 0
