"""Parquet as other programs write it, by whole rows, by field and by columns."""

import base64
import json
import random
from datetime import UTC, datetime, time, timedelta
from unittest import mock

import pandas
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs.test_formats import CELLS, SIZES, as_lines, records, text
from pyarrow import parquet
from pyarrow.parquet import encryption
from support import run_mr, run_python

import mapreduce as mr
from mapreduce.inputs.formats.parquet import pages
from mapreduce.storage import store_of

STEPS = st.integers(200, 2000)


@pytest.fixture
def write(tmp_path):
    def write(columns, **options):
        parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet", **options)
        return tmp_path / "a.parquet"

    return write


MESSAGES = st.none() | st.fixed_dictionaries({"role": CELLS, "content": CELLS | st.none()})


@given(st.lists(st.none() | st.lists(MESSAGES, max_size=3), max_size=6), STEPS, SIZES)
def test_columns_and_paths_through_lists(write, chats, step, window):
    kind = pyarrow.list_(pyarrow.struct({"role": "string", "content": "string"}))
    pairs = pyarrow.array([[("k", 1)]] * len(chats), pyarrow.map_(pyarrow.string(), pyarrow.int8()))
    columns = {"map": pairs, "m": pyarrow.array(chats, kind), "n": list(range(len(chats)))}
    path = write(columns, row_group_size=2)
    contents = [chat and [each and each["content"] for each in chat] for chat in chats]
    assert records(mr.parquet(path, field="m.content"), step, window) == contents
    assert text(mr.parquet(path, field="m.content"), step, window) == as_lines(contents)
    rows = records(mr.parquet(path, columns=["n", "m.content", "m"]), step, window)
    assert [list(row.items()) for row in rows] == [
        [("n", n), ("m.content", contents[n]), ("m", chat)] for n, chat in enumerate(chats)
    ]


@given(st.lists(st.tuples(CELLS, st.integers(-99, 99)), min_size=1, max_size=5), STEPS, SIZES)
def test_what_pandas_writes_reads_back(tmp_path, pairs, step, window):
    rows, path = [{"t": t, "c": t, "n": n} for t, n in pairs], tmp_path / "a.parquet"
    pandas.DataFrame(rows).astype({"c": "category"}).to_parquet(path, row_group_size=2)
    assert records(mr.parquet(path), step, window) == rows


@given(st.lists(st.integers(1, 40), min_size=1), st.integers(1, 3), st.sampled_from(["1.0", "2.0"]))
def test_the_longest_list_of_a_page_is_measured(write, lengths, depth, version):
    rows = [[0] * length for length in lengths]
    for _ in range(depth - 1):
        rows = [[row, row] for row in rows]
    path = write({"t": rows}, data_page_version=version, use_dictionary=False)
    column = parquet.read_metadata(path).row_group(0).column(0)
    with path.open("rb") as file:
        (page,) = pages._pages(file, column)
        assert pages._longest_list(file, page, "SNAPPY", depth) == max(lengths) * 2 ** (depth - 1)


def test_a_name_with_dots_comes_before_a_path(write):
    path = write({"a": [{"b": 1, "c": 2}], "a.b": [3]})
    assert list(mr.parquet(path, columns=["a.b", "a.c"])) == [{"a.b": 3, "a.c": 2}]
    with pytest.raises(mr.Error, match=r"a\.parquet: there is no field 'x'"):
        list(mr.parquet(path, columns=["a", "x"]))


def test_two_small_columns_of_a_wide_file_cost_only_themselves(write):
    rng = random.Random(0)
    wide = {f"c{n}": [rng.randbytes(2000) for _ in range(100)] for n in range(40)}
    path = write({"a": range(100), **wide, "b": range(100)})
    store = type(store_of(str(path)))
    with mock.patch.object(store, "read_input", autospec=True, side_effect=store.read_input) as spy:
        assert list(mr.parquet(path, columns=["a", "b"])) == [{"a": n, "b": n} for n in range(100)]
    footer = max(parquet.read_metadata(path).serialized_size, 1 << 16)
    assert footer < sum(call.args[3] for call in spy.call_args_list) < footer + 200_000


@pytest.mark.parametrize("has_schema", [False, True])
def test_int96_timestamps_of_any_year(write, has_schema):
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 2, 29, 1, 2, 3, 456789)]
    path = write({"t": moments}, use_deprecated_int96_timestamps=True, store_schema=has_schema)
    assert list(mr.parquet(path, field="t")) == moments


def test_a_date_that_python_lacks_is_not_called_damage(write):
    path = write({"d": pyarrow.array([2**30], pyarrow.date32())})
    with pytest.raises(mr.Error, match="rows 1 to 1: a date or time is outside"):
        list(mr.parquet(path))


def in_nanoseconds(count):
    """Return arrays of each kind that holds a time."""
    stamp = pyarrow.timestamp("ns")
    return [
        pyarrow.array([count], stamp),
        pyarrow.array([count], pyarrow.duration("ns")),
        pyarrow.array([count], pyarrow.time64("ns")),
        pyarrow.array([[{"a": count}]], pyarrow.list_(pyarrow.struct({"a": stamp}))),
        pyarrow.array([[count]], pyarrow.list_(stamp, 1)),
        pyarrow.array([[("k", count)]], pyarrow.map_(pyarrow.string(), stamp)),
    ]


@pytest.mark.parametrize("prelude", ["import pandas", "import sys; sys.modules['pandas'] = None"])
def test_whole_microseconds_become_pythons_own_types(write, prelude):
    moment = datetime(1970, 1, 1, microsecond=1)
    values = [moment, timedelta(microseconds=1), time(microsecond=1)]
    values += [[{"a": moment}], [moment], [("k", moment)]]
    path = write(dict(zip("abcdef", in_nanoseconds(1000), strict=True)))
    script = f"{prelude}\nimport mapreduce as mr\nrows = mr.parquet({str(path)!r})\n"
    done = run_python("-c", script + "print(*rows, *mr.run(rows.arrow(), workers=0))")
    expected = dict(zip("abcdef", values, strict=True))
    assert done.stdout.decode() == f"{expected} {expected}\n", done.stderr


@pytest.mark.parametrize("times", in_nanoseconds(1001), ids=lambda times: str(times.type))
def test_nanoseconds_are_kept_by_batch_and_never_dropped(write, times):
    path = write({"n": [7], "t": times})
    (batch,) = mr.parquet(path).arrow()
    assert batch["t"].equals(times)
    assert list(mr.parquet(path, columns=["n"])) == [{"n": 7}]
    with pytest.raises(mr.Error, match=r"rows 1 to 1: the column 't' has nanos.*\.arrow\(\)"):
        list(mr.parquet(path))
    with pytest.raises(mr.Error, match=r"the column 't' has nanoseconds.*cast it"):
        mr.run(mr.parquet(path).arrow(), workers=0)


def test_nanoseconds_keep_their_time_zone(write):
    (moment,) = mr.parquet(
        write({"t": pyarrow.array([1000], pyarrow.timestamp("ns", "UTC"))}), field="t"
    )
    assert (type(moment), moment) == (datetime, datetime(1970, 1, 1, microsecond=1, tzinfo=UTC))


def test_text_in_a_binary_column_reaches_a_command(write):
    path = write({"t": ["é a".encode(), None], "l": [[b"b"], []]})
    assert run_mr("stream", path, "--field=t", "--mapper=cat").stdout.decode() == "é a\n\n"
    whole = run_mr("stream", path, "--input-format=parquet", "--mapper=cat").stdout.splitlines()
    assert list(map(json.loads, whole)) == [{"t": "é a", "l": ["b"]}, {"t": None, "l": []}]
    refused = run_mr("stream", write({"t": [b"a", b"\xff"]}), "--field=t", "--mapper=cat")
    assert refused.returncode == 1
    assert b"a.parquet, row 2" in refused.stderr


class Keys(encryption.KmsClient):
    def wrap_key(self, key, name):
        return base64.b64encode(key)


@pytest.mark.parametrize("has_plain_footer", [True, False])
def test_an_encrypted_column_is_refused(write, has_plain_footer):
    settings = encryption.EncryptionConfiguration(
        footer_key="f", column_keys={"k": ["secret"]}, plaintext_footer=has_plain_footer
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    path = write({"secret": ["a"], "plain": ["b"]}, encryption_properties=properties)
    for option in "--field=secret", "--input-format=parquet":
        refused = run_mr("wordcount", path, option)
        assert refused.returncode == 1
        assert b"decrypt it first" in refused.stderr
    if has_plain_footer:
        assert run_mr("wordcount", path, "--field=plain").stdout == b"b\t1\n"
